"""How much flicker the stream form leaves at 1080p, what it adds to clean clips, and its speed.

The clips are made from photos, and their bands are written apart from the training synthesis.
"""

import time
from itertools import islice
from statistics import median
from typing import Annotated

import numpy as np
from typer import Option

from benchmarks.cases import Sets, photos, resized
from edge import Restorer
from edge.core import cli
from edge.core.pixels import Pixels
from tests.clips import lit, swing

HEIGHT, WIDTH, FRAMES = 1080, 1920, 40
PERIODS = (60, 130, 270, 500)
# In radians a frame. 100 Hz at 30 and at 24 frames a second, and two rates that nearly agree.
DRIFTS = (2.09, 1.05, 0.3, 0.06)
# Rows and columns a frame.
MOTIONS = {
    "A pan": (0, 6),
    "A pan with a tilt": (3, 5),
    "A fast pan": (6, 40),
    "A still camera": (0, 0),
    "A subject crossing a pan": (0, 3),
}


def filmed(photo: Pixels, motion: str, count: int = FRAMES) -> list[Pixels]:
    """Never so bright that the bands are clipped, which no gain could undo. With sensor noise."""
    down, across = MOTIONS[motion]
    scene = resized(photo // 7 * 6, WIDTH + across * count, HEIGHT + down * count)
    subject, random = resized(photo[::-1, ::-1] // 7 * 6, 480, 700), np.random.default_rng(0)
    grain = random.integers(0, 6, (HEIGHT + count, WIDTH, 3), np.uint8)
    frames = []
    for number in range(count):
        frame = scene[down * number :, across * number :][:HEIGHT, :WIDTH].copy()
        if "subject" in motion:
            frame[300 + round(40 * np.sin(number / 3)) :, 25 * number :][:700, :480] = subject
        frames.append(frame + grain[number:][:HEIGHT])
    return frames


def command(
    sets: Sets, clean_clips: Annotated[int, Option(help="How many clean clips to try.")] = 20
) -> None:
    """Print the share of each row's swing that is left, and CPU times on one thread."""
    restorer, scenes = Restorer(task="flicker", threads=1), photos(sets / "photos/val")
    print("| Swing left | " + " | ".join(f"{each} px" for each in PERIODS) + " | Preview |")
    print("|---|" + "---:|" * (len(PERIODS) + 1))
    for row, motion in enumerate(MOTIONS):
        clean, shares = filmed(next(scenes), motion), []
        for column, period in enumerate(PERIODS):
            drift = DRIFTS[(row + column) % len(DRIFTS)]
            banded = lit(clean, period, drift)
            left = swing(restorer.stream().clip(banded), clean) / swing(banded, clean)
            shares.append(f"{left:.0%} at {drift}")
        live = swing(map(restorer.stream(), banded), clean) / swing(banded, clean)
        print(f"| {motion} | {' | '.join(shares)} | {live:.0%} |", flush=True)

    gained = []
    for number, photo in enumerate(islice(photos(sets / "clean-hard"), clean_clips)):
        frames = filmed(photo, list(MOTIONS)[number % len(MOTIONS)], FRAMES // 2)
        gained.append(swing(map(restorer.stream(), frames), frames))
    print(
        f"\nClean clips: {gained.count(0)} of {len(gained)} unchanged; {max(gained):.2f} at most."
    )

    print_speed(restorer, filmed(next(scenes), "A pan"))


def print_speed(restorer: Restorer, clean: list[Pixels]) -> None:
    cases = {"Drifting": lit(clean, 270, 2.09), "Standing": lit(clean, 130, 0), "None": clean}
    times = {case: list[float]() for case in cases}
    for _ in range(3):
        for case, frames in cases.items():
            stream, started = restorer.stream(), time.process_time()
            for frame in frames:
                stream(frame)
            times[case].append((time.process_time() - started) / len(frames))
    print("\n| Bands | ms a frame | Frames a second |\n|---|---:|---:|")
    for case, seconds in times.items():
        print(f"| {case} | {1000 * median(seconds):.1f} | {1 / median(seconds):.0f} |")


if __name__ == "__main__":
    cli.run(command)
