"""Made-up bundles that reach every branch of the passes, and a line to a program that runs them.

The program asks for each run of a model, so the test sees all that its models are given.
"""

import json
import struct
import subprocess
from copy import replace
from dataclasses import dataclass, field

import numpy as np
import skimage.data

from edge.bundle.passes import Passes
from edge.bundle.stream.frames import Stream
from edge.bundle.tiling import Tiling
from edge.core.rules import Rules, Trigger
from edge.core.signature import DETECTOR, OVERVIEW
from edge.packaging.self_test import banded_photo
from tests.clips import lit, panning

RULES = Rules(
    least_gain=3,
    least_regularity=0.25,
    triggers=(
        Trigger(defect="rain", cells=32, level=60.5),
        Trigger(defect="moire", cells=3, level=250, colour_level=200),
        Trigger(defect="banding", cells=64, level=90),
    ),
    coarse_sides=(60, 110, 120),
)


@dataclass(frozen=True)
class MadeUp:
    tiling: Tiling
    roles: tuple[str, ...] = ("tile",)
    rules: Rules | None = None

    def sizes(self, role):
        """The input's width and height, and the output's."""
        if role == "tile":
            width, height, scale = self.tiling.width, self.tiling.height, self.tiling.scale
            return width, height, width * scale, height * scale
        signature = OVERVIEW if role == "overview" else DETECTOR
        return (*signature.size[::-1], *signature.output_size(*signature.size)[::-1])

    def tile(self, picture):
        """Tiles disagree where they overlap, so that a wrong ramp shows."""
        large = picture.repeat(self.tiling.scale, 0).repeat(self.tiling.scale, 1)
        pattern = np.add.outer(np.arange(len(large)) * 3 % 37, np.arange(large.shape[1]) % 23)
        return (large // 2 + large[::-1, ::-1] // 4 + pattern[..., None]).astype(np.uint8)

    def overview(self, picture):
        means = picture.reshape(512, 16, 4, 3).mean(2)
        return (128 + 2 * (np.roll(means, 2, 0) - means)).clip(0, 255).astype(np.uint8)

    def detector(self, picture):
        return (picture.reshape(8, 64, 8, 64, 3).std((1, 3)) * 3).clip(0, 255).astype(np.uint8)

    @property
    def models(self):
        return {role: getattr(self, role) for role in self.roles}

    def in_python(self, picture):
        """The result, and each model's inputs in order."""
        seen = []
        watched = {
            role: lambda given, role=role: seen.append((role, given)) or self.models[role](given)
            for role in self.roles
        }
        return Passes(watched, self.tiling, self.rules)(picture), seen


def noise(height, width, spread=(100, 100, 100)):
    levels = np.random.default_rng(0).uniform(-1, 1, (height, width, 3)) * spread
    return (128 + levels).astype(np.uint8)


PLAIN = MadeUp(Tiling(48, 64, 12, 8))
FULL = replace(PLAIN, roles=("tile", "overview", "detector"), rules=RULES)
FLICKER = MadeUp(Tiling(512, 64, 16, 8), ("overview",), Rules(least_gain=3))
SMALL_SIZES = [(1, 1), (2, 131), (48, 64), (49, 65), (150, 7), (131, 190)]
CASES = {
    **{f"tiles {size}": (PLAIN, noise(*size)) for size in SMALL_SIZES},
    "tiles shorter than two reflections": (MadeUp(Tiling(12, 8, 2, 8)), noise(37, 29)),
    "tiles without overlap": (MadeUp(Tiling(16, 16, 0, 8)), noise(41, 48)),
    "twice as large": (MadeUp(Tiling(48, 64, 12, 8, 2)), noise(101, 143)),
    "three times as large": (MadeUp(Tiling(40, 32, 7, 4, 3)), noise(77, 3)),
    "bands across": (FULL, banded_photo(203, 331)),
    "bands down": (FULL, banded_photo(150, 277).swapaxes(0, 1).copy()),
    "a gain that does not repeat": (FULL, noise(160, 120)),
    "too small for the overview": (FULL, noise(40, 95)),
    "too low for bands across": (FULL, banded_photo(95, 170)),
    "clean": (FULL, noise(512, 512, (1, 1, 1))),
    "only fine rain": (replace(FULL, roles=("tile", "detector")), noise(99, 250, (40, 0, 0))),
    "only the colours": (replace(FULL, roles=("tile", "detector")), noise(99, 250, (0, 125, 0))),
    "too faint to be banding": (
        replace(FULL, roles=("tile", "detector")),
        noise(99, 250, (0, 0, 40)),
    ),
    "cells of over 256 pixels": (
        replace(FULL, rules=replace(RULES, coarse_sides=(9,))),
        banded_photo(50, 170),
    ),
    "overview alone": (FLICKER, banded_photo(1031, 197)),
    "overview alone, on its side": (FLICKER, banded_photo(1031, 197).swapaxes(0, 1).copy()),
}


def shots():
    """Clips that reach every branch of a stream, for an overview that fires on any bands."""
    other = skimage.data.astronaut()[100:] // 5 * 4
    coloured = np.linspace(0.04, 0.16, 256)[:, None] * [0.6, 1, 1.4]
    lamp, slow = panning(12, (3, 5)), panning(16, (1, 2), (150, 200), other)
    return [
        lit(lamp[:9], 89, 2.09, coloured) + lamp[9:],
        lit(panning(5, (2, 9), photo=other), 13, np.pi),
        [frame.swapaxes(0, 1).copy() for frame in lit(slow, 40, 0.4)],
        lit(panning(6, (0, 3), (120, 70)), 20, 0),
        lit(panning(12, (0, 1), (110, 90), other), 30, 0.05),
        lit(panning(2, (1, 1), (100, 20)), 20, 1),
        panning(2, size=(9, 5)),
    ]


def assert_streams_as_python_does(passes, restore, reset):
    """`restore` is given each frame in turn."""
    stream, clips, differing = Stream(passes, lambda _, restored: restored), shots(), 0
    for frame in (frame for clip in clips for frame in clip):
        wanted = stream(frame)
        assert_same_picture(restore(frame), wanted)
        differing += (wanted != passes(frame)).any()
    assert (stream.shots, differing >= 30) == (len(clips), True), differing
    for frame in clips[0][:4]:
        restore(frame)
    reset()
    assert_same_picture(restore(clips[0][4]), passes(clips[0][4]))


WAVERING = [0, 255, 255, 0, *[220] * 5, *[255] * 9, 0, 255, *[220] * 19, *[0] * 19]


def assert_fades_as_python_does(passes, set_detector, restore):
    """`set_detector` is given the detector's map. Evidence is weak from 200, and full from 250."""
    stream, frame, results = Stream(passes, lambda _, restored: restored), noise(20, 30), set()
    for level in WAVERING:
        set_detector(np.full((8, 8, 3), (0, level, 0), np.uint8))
        assert_same_picture(restore(frame), wanted := stream(frame))
        results.add(wanted.tobytes())
    assert len(results) > 15


def assert_same_picture(got, wanted):
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got.astype(int), wanted, atol=1, rtol=0)
    assert (got != wanted).mean() < 0.01  # only a rounding at a half may differ


def assert_same_runs(got, wanted):
    assert [role for role, _ in got] == [role for role, _ in wanted]
    for (_, one), (_, other) in zip(got, wanted, strict=True):
        assert_same_picture(one, other)


@dataclass
class Program:
    """It writes a line, and reads an answer after that answer's length. Four channels are BGRA."""

    process: subprocess.Popen
    models: dict = field(default_factory=dict)
    seen: list | None = None  # each model's inputs, where they are wanted

    def call(self, request):
        """Sends the request, and serves the program until it is done."""
        self.answer(request)
        return self.serve()

    def serve(self):
        while True:
            line = self.process.stdout.readline().decode().strip()
            assert line, f"The program stopped with status {self.process.wait()}."
            question, _, rest = line.partition(" ")
            if question == "done":
                return json.loads(rest)
            self.answer(getattr(self, f"on_{question}")(rest))

    def answer(self, content):
        content = content.encode() if isinstance(content, str) else content
        self.process.stdin.write(struct.pack("<I", len(content)) + content)
        self.process.stdin.flush()

    def read_picture(self, width, height, channels=3):
        shape = (int(height), int(width), int(channels))
        return np.frombuffer(self.process.stdout.read(np.prod(shape)), np.uint8).reshape(shape)

    def on_run(self, words):
        role, *shape = words.split()
        given = self.read_picture(*shape)
        is_bgra = given.shape[2] == 4
        picture = given[..., 2::-1] if is_bgra else given
        if self.seen is not None:
            self.seen.append((role, picture))
        result = self.models[role](picture)
        # Nothing is promised of the alpha that Core ML gives.
        return (np.dstack([result[..., ::-1], result[..., 0]]) if is_bgra else result).tobytes()
