"""The tiers beside NAFNet-32 in each runtime, on this host. Exits 1 if a speed goal is missed."""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from benchmarks import timing
from benchmarks.contender import Contender
from edge.core import cli
from edge.core.console import progress

RUNTIMES = {"tflite": "LiteRT", "executorch": "ExecuTorch", "onnx": "ONNX Runtime"}
TIMES = "\N{MULTIPLICATION SIGN}"
GOALS = {
    "high": {"tflite": 24, "executorch": 42, "onnx": 34},
    "mid": {"tflite": 40, "executorch": 72, "onnx": 58},
    "low": {"tflite": 64, "executorch": 110, "onnx": 88},
}
TWO_THREAD_GOAL, LARGE_GOAL, MOST_MEGABYTES = 1.5, 1.3, 250
BASELINE, PEAK = ("NAFNet-32", "stock"), ("plain", "stock int8")
AS_IS, AS_IS_GOALS = ("NAFNet-32", "as-is"), {"tflite": 1, "executorch": 2, "onnx": 1}
LARGE = ("mid", "shipped", 1920, 1080)
STOCK_INT8, OTHER_FORMS = ("PReNet", "DnCNN"), ("float", "grid_sample", "gather_free")
PROFILED: list[tuple[Any, ...]] = [*((tier,) for tier in GOALS), LARGE]
ENTRIES = [BASELINE, PEAK, *((name, "stock int8") for name in STOCK_INT8), *PROFILED]
DETAILS: list[tuple[Any, ...]] = [
    AS_IS,
    *((tier, variant) for variant in ("stock", "no sampling") for tier in GOALS),
    *(("mid", variant) for variant in OTHER_FORMS),
]


def _contenders(runtime: str, entries: list[tuple[Any, ...]]) -> list[Contender]:
    return [Contender(runtime, *entry) for entry in entries]


def _export(contender: Contender, folder: Path) -> None:
    from benchmarks.exports import export  # keeps torch out of the processes that measure

    export(contender, folder)


def _multiply_adds() -> dict[str, int]:
    from benchmarks.exports import multiply_adds

    return multiply_adds([PEAK[0], *GOALS])


def _alone(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


class Column:
    """One runtime's figures, and the goals that they miss."""

    def __init__(self, runtime: str, entries: list[tuple[Any, ...]], folder: Path) -> None:
        self.runtime, self.folder = runtime, folder
        self.rows: dict[str, str] = {}
        self.missed: list[str] = []
        self._times = _alone(timing.milliseconds, _contenders(runtime, entries), folder, 1)

    def ms(self, *entry: Any) -> float:
        return self._times[Contender(self.runtime, *entry)]

    def add_time(self, row: str, *entry: Any) -> float:
        speedup = self.ms(*BASELINE) / self.ms(*entry)
        self.rows[row] = f"{self.ms(*entry):.1f} ms ({speedup:.{int(speedup < 10)}f}{TIMES})"
        return speedup

    def require(self, goal: str, is_met: bool) -> None:
        self.missed += [f"{goal} in {RUNTIMES[self.runtime]}"] * (not is_met)

    def add_speed(self, multiply_adds: dict[str, int]) -> None:
        self.rows["NAFNet-32, stock fp32"] = f"{self.ms(*BASELINE):.0f} ms"
        for name in STOCK_INT8:
            self.add_time(f"{name}'s size, stock int8", name, "stock int8")
        for tier, goals in GOALS.items():
            self.require(f"{tier} speed", self.add_time(f"**{tier}**", tier) >= goals[self.runtime])
        per_pixel = self.ms(*LARGE) / (1920 * 1080) / (self.ms("mid") / 256**2)
        self.rows["mid at 1080p (time per pixel)"] = f"{self.ms(*LARGE):.0f} ms ({per_pixel:.2f})"
        self.require("time per pixel at 1080p", per_pixel <= LARGE_GOAL)
        peak = multiply_adds[PEAK[0]] / self.ms(*PEAK)
        self.rows["Peak: plain int8 convolutions"] = f"{peak / 1e6:.0f} GMAC/s"
        for tier in GOALS:
            share = multiply_adds[tier] / self.ms(tier) / peak
            self.rows[f"{tier}, share of the peak"] = f"{share:.0%}"

    def add_threads_and_memory(self) -> None:
        contenders = _contenders(self.runtime, PROFILED)
        names = [*GOALS, "mid at 1080p"]
        two = _alone(timing.milliseconds, contenders, self.folder, 2)
        for name, each in zip(names, contenders, strict=True):
            gain = self._times[each] / two[each]
            self.rows[f"{name}, two threads"] = f"{two[each]:.1f} ms ({gain:.2f}{TIMES})"
            self.require(f"{name} on two threads", gain >= TWO_THREAD_GOAL)
        for name, each in zip(names, contenders, strict=True):
            megabytes = _alone(timing.added_megabytes, each, self.folder)
            self.rows[f"{name}, peak memory"] = f"{megabytes:.0f} MB"
            self.require(f"{name}'s memory", megabytes < MOST_MEGABYTES)

    def add_details(self) -> None:
        speedup = self.add_time("NAFNet-32, `--as-is`", *AS_IS)
        self.require("--as-is speed", speedup >= AS_IS_GOALS[self.runtime])
        for tier in GOALS:
            self.add_time(f"{tier}, stock fp32", tier, "stock")
        for variant in OTHER_FORMS:
            self.add_time(f"mid, {variant}", "mid", variant)
        self.require("int8 faster than float", self.ms("mid") < self.ms("mid", "float"))
        for tier in GOALS:
            spent = self.ms(tier) - self.ms(tier, "no sampling")
            share = spent / self.ms(tier)
            self.rows[f"{tier}, time in sampling blocks"] = f"{spent:.1f} ms ({share:.0%})"


def command(
    out: Annotated[Path, Option(help="Where the exported files go.")] = Path("build/benchmark"),
    reuse: Annotated[bool, Option(help="Time the files that are already there.")] = False,
    details: Annotated[
        bool, Option(help="Also time the tiers in other forms, and NAFNet-32 as it is.")
    ] = False,
) -> None:
    """Time the shipped tiers beside NAFNet-32, and print a Markdown table."""
    entries = ENTRIES + DETAILS * details
    contenders = [each for runtime in RUNTIMES for each in _contenders(runtime, entries)]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        wanted = [each for each in contenders if not (reuse and each.path(out).exists())]
        for job in progress([pool.submit(_export, each, out) for each in wanted], "Exporting"):
            job.result()
        multiply_adds = pool.submit(_multiply_adds).result()
    columns = []
    for runtime in progress(list(RUNTIMES), "Timing"):
        columns.append(column := Column(runtime, entries, out))
        column.add_speed(multiply_adds)
        column.add_threads_and_memory()
        if details:
            column.add_details()
    print("| |", " | ".join(RUNTIMES.values()), "|\n|---" + "|---:" * len(RUNTIMES) + "|")
    for row in columns[0].rows:
        print(f"| {row} |", " | ".join(column.rows[row] for column in columns), "|")
    if missed := [goal for column in columns for goal in column.missed]:
        sys.exit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    cli.run(command)
