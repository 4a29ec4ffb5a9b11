"""The runtimes' own benchmark programs: which one a file is, and where to get one."""

import hashlib
from pathlib import Path

from edge.core.errors import UsageError
from edge.devices.bench import Job
from edge.targets import TARGETS
from edge.targets.runner import Program


def identify(file: Path, version: str = "") -> Program:
    """By a flag that only that program has, since two of them share a name."""
    content = file.read_bytes()
    known = [runner for target in TARGETS.values() for runner in target.android_runners()]
    runner = next((each for each in known if all(mark in content for mark in each.MARKS)), None)
    if runner is None:
        *others, last = dict.fromkeys(each.NAME for each in known)
        raise UsageError(
            f"{file} is not {', '.join(others)} or {last}. "
            "Give --runner one of those, built for Android."
        )
    wanted = (each for each in file.parent.glob("lib*.so*") if each.is_file())
    libraries = [
        each for each in wanted if each.name.encode() in content or "Accelerator" in each.name
    ]
    version = f"{version} sha256:{hashlib.sha256(content).hexdigest()[:16]}".lstrip()
    return Program(file, runner, version, libraries)


def programs_for(job: Job, given: list[Program], abi: str | None) -> tuple[Program, Program]:
    """The one that gives the time, and the one that gives the ops. They may be the same."""
    runners = TARGETS[job.target].android_runners()
    if not runners:
        raise UsageError(f"A {job.target} bundle does not run on Android.")
    if fitting := [program for program in given if program.runner in runners]:
        fitting = [_with_libraries(each, job.accelerator) for each in fitting]
        return min(fitting, key=_traces), max(fitting, key=_traces)
    runner = runners[0]
    if fetched := runner.fetch(abi, job.accelerator):
        program = identify(*fetched)
        return program, program
    raise UsageError(f"Give --runner {runner.NAME}, built for the phone. {runner.HOW_TO_GET}")


def _with_libraries(program: Program, accelerator: str) -> Program:
    further = program.runner.libraries_for(program, accelerator)
    return program._replace(libraries=list(dict.fromkeys(program.libraries + further)))


def _traces(program: Program) -> bool:
    return program.runner.ALWAYS_TRACES
