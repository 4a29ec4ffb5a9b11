"""Against a stand-in for adb and the runners, since there is no phone."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from copy import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import torch

from edge.bundle import shipped
from edge.bundle.manifest import Manifest
from edge.core.errors import UsageError
from edge.devices import Connection, adb, bench, open_device
from edge.devices.bench import Job
from edge.devices.record import Record
from edge.profile import profile
from edge.targets.tflite import fetch
from tests.support import ROOT, edge, tool

STAND_IN = Path(__file__).parent / "stand_in"
ONE_FILE = shipped.shipped_bundle("mid", "flicker")
SERIAL = "adb-R5CT (2) o'brien._adb-tls-connect._tcp"
MARKS = {
    "classic": "enable_op_profiling",
    "compiled": "use_profiler",
    "executorch": "num_executions model_path",
    "tracing": "num_executions model_path etdump_path",
    "onnx": "Session creation time cost",
}
PROPERTIES = f"""[persist.sys.device_name]: [Kim's phone]
[ro.serialno]: [{SERIAL}]
[ro.product.manufacturer]: [Acme]
[ro.product.model]: [One "Pro" <b>]
[ro.soc.manufacturer]: [QTI]
[ro.soc.model]: [SM8750]
[ro.product.cpu.abi]: [arm64-v8a]
[ro.build.version.release]: [15]
[ro.kernel.qemu]: []
"""
THERMAL = """IsStatusOverride: false
Thermal Status: {}
Cached temperatures:
\tTemperature{{mValue=88.0, mType=0, mName=old cpu, mStatus=0}}
Current temperatures from HAL:
\tTemperature{{mValue=41.5, mType=0, mName=big cpu, mStatus=0}}
\tTemperature{{mValue=-273.0, mType=0, mName=off, mStatus=0}}
\tTemperature{{mValue=4400.0, mType=6, mName=vbat, mStatus=0}}
"""
BATTERY = (
    "Current Battery Service state:\n  status: 2\n  level: 80\n  scale: 100\n  temperature: 312\n"
)


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture
def phone(tmp_path, monkeypatch):
    phone = tmp_path / "phone"
    script(tmp_path / "bin/adb", f"#!{sys.executable} -S\n{(STAND_IN / 'adb.py').read_text()}")
    script(phone / "bin/getprop", '#!/bin/sh\ncat "$PHONE/properties"')
    script(phone / "bin/dumpsys", '#!/bin/sh\ncat "$PHONE/$1"')
    (phone / "bin/sh").symlink_to(tool("mksh"))
    for name in ("cat", "chmod", "env", "grep", "ls", "rm", "sleep", "true"):
        (phone / "bin" / name).symlink_to(tool("toybox"))
    script(phone / "bin/taskset", '#!/bin/sh\necho $1 > "$PHONE/mask"; shift; exec "$@"')
    texts = {"devices": f"{SERIAL}\tdevice", "properties": PROPERTIES, "battery": BATTERY}
    for name, text in (texts | {"thermalservice": THERMAL.format(0)}).items():
        (phone / name).write_text(text)
    for core, speed in enumerate((1800, 1800, 3000, 2400, 1800)):
        script(
            phone / f"sys/devices/system/cpu/cpu{core}/cpufreq/cpuinfo_max_freq", f"{speed}000\n"
        )
    monkeypatch.setenv("PHONE", str(phone))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return phone


@pytest.fixture
def runner(tmp_path):
    def made(kind):
        call = f"import sys; sys.path.append({str(STAND_IN)!r}); import runners"
        text = f"#!{sys.executable}\n{call}\nrunners.{kind}({MARKS[kind]!r})"
        return script(tmp_path / f"my 'runners' $HOME/{kind}", text)

    return made


def tell_shapes(phone, bundle):
    entries = Manifest.read(bundle).entries.items()
    shapes = {name: (1, each.input.height, each.input.width, 3) for name, each in entries}
    (phone / "shapes").write_text(json.dumps(shapes))
    return bundle


@pytest.fixture
def measure(phone, runner, tiny_bundle, tmp_path):
    """With bundles of one file where there is one, since they are quicker."""

    def bundle_for(kind):
        if kind in ("executorch", "tracing"):
            return tiny_bundle("executorch")
        return ROOT / "tests/stored/v3/bundle" if kind == "onnx" else ONE_FILE

    def run(*kinds, bundle=None, **options):
        bundles = [
            shutil.copytree(each, tmp_path / f'a "b"; c/{number}', dirs_exist_ok=True)
            for number, each in enumerate([bundle] if bundle else map(bundle_for, kinds))
        ]
        tell_shapes(phone, bundles[0])
        options |= {"out": tmp_path / "out", "runner": list(map(runner, kinds))}
        return profile(bundles, device="android", threads=2, seconds=0.1, **options)

    return run


@pytest.mark.parametrize(
    ("kind", "times", "memory", "an_op", "compared"),
    [
        ("classic", (30, 12, 5, 7), 41.9, "Convolution (NHWC, QC8) IGEMM", True),
        ("compiled", (30, 12, 5, 7), 41.9, "Convolution (NHWC, QC8) IGEMM", False),
        pytest.param("executorch", (3.5, 50, 8, 8), None, None, True, marks=pytest.mark.slow),
        ("onnx", (21, 15, 9, 11), 50, "QLinearConv", False),
    ],
)
def test_each_runner_gives_a_record(kind, times, memory, an_op, compared, measure, phone):
    outcome = measure(kind)
    assert not outcome.problems
    ((path, record),) = outcome.records.items()
    assert Record.read(path) == record
    assert tuple(record.timing.fields().values())[:4] == pytest.approx(times)
    assert record.detail.peak_memory_mb == pytest.approx(memory, abs=0.1)
    ops = {(op.op, op.unit): (op.count, op.ms) for op in record.detail.ops or ()}
    assert {(an_op, "XNNPACK"), (an_op, "CPU")} & ops.keys() if an_op else not ops
    if kind == "classic":
        assert ops == {(an_op, "XNNPACK"): (2, 4), ("QUANTIZE", "built-in kernel"): (1, 0.25)}
    assert sum(record.detail.units.values()) == pytest.approx(1)
    assert (record.agreement is not None, record.failures) == (compared, [])
    assert record.device.label == 'Acme One "Pro" <b> (QTI SM8750, Android 15)'
    assert tuple(record.before.fields().values()) == ("none", 41.5, 31.2, 80, True)
    assert (record.cores, (phone / "mask").read_text()) == ((2, 3), "c\n")
    assert not any(word in path.read_text() for word in ("R5CT", "Kim", "null", str(phone.parent)))
    assert not any((phone / "data/local/tmp").iterdir())


def test_a_bare_file_is_timed_under_a_plain_name(phone, runner, tmp_path):
    file = shutil.copyfile(shipped.shipped_bundle("low") / "model.tflite", tmp_path / "-a b.tflite")
    tell_shapes(phone, shipped.shipped_bundle("low"))
    options = {"device": "android", "runner": [runner("classic")], "threads": 2, "out": tmp_path}
    outcome = profile(file, seconds=0.1, task="patterns", **options)
    (record,) = outcome.records.values()
    assert (record.name, outcome.problems) == ("-a b.tflite tflite cpu 544x544", [])
    assert record.remarks == ["Its picture was not compared with the host's."]


@pytest.mark.slow
def test_the_npu_is_timed_through_qualcomms_libraries(measure, runner, tmp_path, monkeypatch):
    bundle = shutil.copytree(ROOT / "tests/stored/v3/bundle", tmp_path / "npu")
    replace(Manifest.read(bundle), accelerator="npu").write(bundle)
    names = ("onnxruntime_providers_qnn", "QnnHtp", "QnnHtpPrepare", "QnnSystem", "QnnHtpV79Stub")
    for name in names:
        runner("onnx").with_name(f"lib{name}.so").touch()
    assert "needs libQnnHtpV*Skel.so in" in measure("onnx", bundle=bundle).problems[0]

    runner("onnx").with_name("libQnnHtpV79Skel.so").touch()
    (record,) = measure("onnx", bundle=bundle).records.values()
    assert (record.timing.median_ms, record.detail.units) == (9, {"NPU": 1})
    assert (record.fallbacks, record.threads, record.cores) == ({}, None, None)

    monkeypatch.setenv("FAULT", "no npu")
    outcome = measure("onnx", bundle=bundle)
    assert not outcome.records
    assert "No matching EP devices" in outcome.problems[0]


@pytest.mark.parametrize(
    ("devices", "message"),
    [
        ("", "No Android phone"),
        ("a\tunauthorized", "allow USB debugging"),
        ("a\toffline", "Plug it in again"),
        ("a\tno permissions (missing udev rules?); see [http://example]", "udev rule"),
        ("a\tdevice\nb c\tdevice", "2 devices are connected: a, 'b c'. Choose with --serial"),
    ],
)
def test_a_phone_that_cannot_be_used_is_explained(devices, message, phone):
    (phone / "devices").write_text(devices)
    with pytest.raises(UsageError, match=message):
        open_device("android", Connection(None, [], None))


def test_a_commands_status_and_output_are_its_own(phone):
    script(phone / "bin/timeout", "#!/bin/sh\nexit 127")  # as toybox's does now and then
    shell = adb.Adb(None).shell
    assert shell(["true"]) == (0, "")
    assert shell(["sh", "-c", "echo a >&2; exit 3"]) == (3, "a\n")
    assert shell(["sh", "-c", "kill -SEGV $$"]).status == 139
    assert shell(["true"], folder="/absent").status != 0


def test_serial_chooses_among_phones(phone):
    (phone / "devices").write_text("a\toffline\nb c\tdevice")
    assert open_device("android", Connection("b c", [], None)).facts.soc == "QTI SM8750"
    with pytest.raises(UsageError, match="no device d"):
        open_device("android", Connection("d", [], None))


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("full", "compiled", "storage is full"),
        ("ignored", "compiled", "ignored --num_threads"),
        ("crash", "compiled", "crashed with signal 6"),
        pytest.param("hang", "compiled", "hung", marks=pytest.mark.slow),
        pytest.param("silent", "compiled", "did not answer", marks=pytest.mark.slow),
        pytest.param("no log", "executorch", "_PAL_DEFAULT=posix", marks=pytest.mark.slow),
    ],
)
def test_a_fault_is_named_and_invents_nothing(fault, kind, message, measure, phone, monkeypatch):
    monkeypatch.setenv("FAULT", fault)
    if fault in ("hang", "silent"):
        shell = adb.Adb.shell

        def impatient(self, words, folder="/", seconds=0):
            with monkeypatch.context() as patch:
                patch.setattr(adb, "PATIENCE_SECONDS", 6 if seconds else 60)
                return shell(self, words, folder=folder)

        monkeypatch.setattr(adb.Adb, "shell", impatient)
    outcome = measure(kind)
    assert (outcome.records, len(outcome.problems)) == ({}, 1)
    assert message in outcome.problems[0]
    assert not list(phone.glob("data/local/tmp/*"))


@pytest.mark.slow
def test_a_pulled_cable_with_status_0_keeps_what_was_finished(measure, monkeypatch):
    monkeypatch.setenv("FAULT", "unplugged")
    outcome = measure("compiled", "onnx", "classic")
    assert [Record.read(path).model.target for path in outcome.records] == ["tflite"]
    assert ["disconnected" in problem for problem in outcome.problems] == [True]


@pytest.mark.slow
def test_a_wrong_picture_is_a_failure(measure, monkeypatch):
    monkeypatch.setenv("FAULT", "model")
    (record,) = measure("classic").records.values()
    assert record.failures == ["its picture differs from the host's"]


@pytest.mark.slow
def test_every_file_is_timed_and_compared(measure, monkeypatch):
    monkeypatch.setenv("FAULT", "detector")
    (record,) = measure("classic", bundle=shipped.shipped_bundle("mid")).records.values()
    timed = [(each.role, each.timing.median_ms, each.agreement.failed) for each in record.passes]
    assert timed == [("overview", 5, False), ("detector", 5, True)]
    assert record.failures == ["its detector's result differs from the host's"]


@pytest.mark.slow
def test_executorch_is_timed_without_its_tracer(phone, runner, tiny_bundle):
    from executorch.runtime import Runtime

    bundle = tiny_bundle("executorch")
    program = Runtime.get().load_program(bundle / "model.pte", enable_etdump=True)
    method = program.load_method("forward")
    method.execute([torch.zeros(1, 32, 64, 3, dtype=torch.uint8)])
    program.write_etdump_result_to_file(str(phone / "etdump"), str(phone / "debug"))
    job = Job(bundle / "model.pte", "executorch", "cpu", Manifest.read(bundle).input, 1)
    for kinds, wanted in ((["tracing", "executorch"], (8, None)), (["tracing"], (12, True))):
        device = open_device("android", Connection(None, list(map(runner, kinds)), None))
        with device.bench(job) as there:
            timing = there.time(0.1)
            assert (timing.median_ms, timing.traced) == wanted
            assert any("Convolution" in op.op and op.ms for op in there.detail().ops)


@pytest.mark.slow
def test_it_waits_for_a_hot_phone_and_shows_throttling(measure, phone, monkeypatch):
    state = phone / "thermalservice"
    state.write_text(THERMAL.format(3))
    monkeypatch.setenv("FAULT", "throttling")
    monkeypatch.setattr(bench, "POLL_SECONDS", 0)
    monkeypatch.setattr(bench, "say", lambda message: state.write_text(THERMAL.format(0)))
    ticks = iter(range(1000))
    monkeypatch.setattr("edge.devices.measure.monotonic", lambda: 5 * next(ticks))
    (record,) = measure("compiled", sustained=1).records.values()
    assert record.before.thermal == "none"
    assert [window.median_ms for window in record.sustained] == [8, 9, 10, 11, 12, 13]
    assert "1.62 times as long" in record.remarks[0]


def test_ops_that_the_gpu_leaves_are_counted(phone, runner, monkeypatch):
    bundle = tell_shapes(phone, ONE_FILE)
    job = Job(bundle / "model.tflite", "tflite", "gpu", Manifest.read(bundle).input, 1)
    with open_device("android", Connection(None, [runner("compiled")], None)).bench(job) as there:
        assert there.detail().units == {"GPU": 0.6, "XNNPACK": 0.3, "built-in kernel": 0.1}
        monkeypatch.setenv("FAULT", "no gpu")
        with pytest.raises(UsageError, match="GPU took none"):
            there.time(1)


@pytest.mark.slow
def test_a_runner_that_is_not_published_gets_its_build_command(phone, tiny_bundle, tmp_path):
    bundles = [tiny_bundle(target) for target in ("executorch", "onnx", "coreml")]
    problems = profile(bundles, device="android", out=tmp_path).problems
    for problem, words in zip(problems, ("cmake", "./build.sh", "not run on Android"), strict=True):
        assert words in problem
    first_build = problems[0].partition("--target")[0]
    assert ("named executorch" in first_build, "TRACER" in first_build) == (True, False)


def test_litert_is_fetched_once_and_held_to_its_first_hash(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setattr(fetch, "ADDRESS", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("EDGE_CACHE", str(tmp_path / "cache"))
    for content, message in ((b"<html>", "could not be fetched"), (b"\x7fELF", "not a whole")):
        with pytest.raises(UsageError, match=message):
            fetch.fetched_litert(gpu=False)
        (tmp_path / "benchmark_model").write_bytes(content)
    first = fetch.fetched_litert(gpu=False)
    first[0].unlink()
    (tmp_path / "benchmark_model").write_bytes(b"\x7fELF, but another")
    for _ in ("downloaded", "cached"):
        with pytest.raises(UsageError, match="differs from the first copy"):
            fetch.fetched_litert(gpu=False)
    first[0].write_bytes(b"\x7fELF")
    server.shutdown()
    server.server_close()
    assert fetch.fetched_litert(gpu=False) == first
    assert first[0].read_bytes() == b"\x7fELF"


def test_the_real_adb_says_that_there_is_no_such_phone(tmp_path):
    real = tool("adb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    # A server of its own, which looks for no emulator and no phone on the network.
    own = {"ANDROID_ADB_SERVER_PORT": port, "ADB_EMU": "0", "ADB_MDNS": "0", "HOME": str(tmp_path)}
    call = (ONE_FILE, "--device", "android", "--serial", "absent")
    done = edge("profile", *call, cwd=tmp_path, env=os.environ | own)
    subprocess.run([real, "kill-server"], env=os.environ | own, check=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No Android phone" in done.stderr or "no device absent" in done.stderr
