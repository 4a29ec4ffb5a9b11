"""Fences, fabric, fur and falling water: things that resemble the defects, and must be kept."""

import math
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

SIDE = 384
DRAWN = 2 * SIDE  # and then halved, as a lens would smooth it


def render_lookalike(photo: Image.Image, random: Random) -> Image.Image:
    scene = ImageOps.fit(photo, (DRAWN, DRAWN))
    for _ in range(random.randint(3, 5)):
        changed = random.choice((_fence, _fabric, _siding, _strands, _falling_water))(scene, random)
        scene.paste(changed, mask=_outline(random))
    return scene.resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def _outline(random: Random) -> Image.Image:
    """Unlike a defect, a thing ends at an edge."""
    x, y, radius = random.uniform(0, DRAWN), random.uniform(0, DRAWN), random.uniform(130, 400)
    mask = Image.new("L", (DRAWN, DRAWN))
    turn = random.choice((0, random.uniform(0, 90)))
    ImageDraw.Draw(mask).regular_polygon((x, y, radius), random.choice((4, 4, 5, 12)), turn, 255)
    return mask


def _fence(scene: Image.Image, random: Random) -> Image.Image:
    """Opaque bars in perspective: railings, blinds, or chain link."""
    fenced = scene.copy()
    draw, grey = ImageDraw.Draw(fenced), random.choice((20, 70, 170, 230))
    colour = tuple(grey + random.randint(-20, 20) for _ in range(3))
    first, shrink = 9 * 7 ** random.random(), random.uniform(0.985, 1.015)
    thickness, lean = random.uniform(0.08, 0.5), random.gauss(0, 0.05)
    for angle in random.choice(((0,), (0,), (90,), (0, 90), (45, -45))):
        cos, sin = (turn(math.radians(angle) + lean) for turn in (math.cos, math.sin))
        offset, pitch = -0.7 * DRAWN, first
        while offset < 0.7 * DRAWN:
            x, y = DRAWN / 2 + offset * cos, DRAWN / 2 + offset * sin
            ends = (x - DRAWN * sin, y + DRAWN * cos, x + DRAWN * sin, y - DRAWN * cos)
            draw.line(ends, colour, max(round(pitch * thickness), 2))
            offset, pitch = offset + pitch, max(pitch * shrink, 8)
    return fenced


def _fabric(scene: Image.Image, random: Random) -> Image.Image:
    """Stripes or checks in two dyes, which follow the cloth's folds and their shading."""
    numbers = np.random.default_rng(random.getrandbits(32))
    folds = _noise(9, 9, numbers)
    y, x = np.ogrid[:DRAWN, :DRAWN]
    angle, pitch = random.choice((0, 0, random.uniform(0, math.pi))), 6 * 6 ** random.random()
    threads = []
    for turn in random.sample((angle, angle + math.pi / 2), random.randint(1, 2)):
        across = (x * math.cos(turn) + y * math.sin(turn)).astype(np.float32)
        wave = np.sin((across + folds * random.uniform(3, 14)) * (math.tau / pitch))
        threads.append(np.tanh(wave * random.uniform(1, 5) + random.gauss(0, 0.8)))
    ground = numbers.uniform(20, 235, 3).astype(np.float32)
    dye = (
        ground * random.uniform(0.1, 0.6)
        if ground.mean() > 110
        else ground + random.uniform(60, 160)
    )
    cloth = ground + (dye - ground) * (np.mean(threads, 0)[..., None] + 1) / 2
    shading = 0.85 + 0.14 * folds + numbers.standard_normal(folds.shape, np.float32) * 0.05
    return _picture(cloth * shading[..., None])


def _siding(scene: Image.Image, random: Random) -> Image.Image:
    """Boards or slats of one paint, each of which shades the next."""
    y, x = (np.arange(DRAWN, dtype=np.float32).reshape(shape) for shape in ((-1, 1), (1, -1)))
    boards = (y + x * random.gauss(0, 0.3)) / (1 + x * random.uniform(-3e-4, 3e-4))
    shadow = (boards / (7 * 6 ** random.random()) % 1) ** random.uniform(1, 6)
    paint = np.asarray(scene.resize((2, 2)).resize(scene.size))
    return _picture(paint * (1.2 - shadow * random.uniform(0.2, 0.8))[..., None])


def _strands(scene: Image.Image, random: Random) -> Image.Image:
    """Fur, hair or grass: curved, and in the colour of what they grow on."""
    grown, ground = scene.copy(), np.asarray(scene.resize((4, 4)))
    draw, heading = ImageDraw.Draw(grown), random.uniform(0, math.pi)
    thickness, curl, wave = random.randint(2, 6), random.uniform(0.1, 0.7), random.uniform(25, 110)
    for _ in range(random.randint(2000, 5000) // thickness):
        x, y, angle = random.uniform(0, DRAWN), random.uniform(0, DRAWN), random.gauss(heading, 0.2)
        colour = (ground[int(y * 3.99 / DRAWN), int(x * 3.99 / DRAWN)] + 25.0) * random.uniform(
            0.3, 1.6
        )
        path = []
        for _ in range(random.randint(4, 14)):
            path.append((x, y))
            turn = angle + curl * (math.sin(x / wave) + math.sin(y / wave + 1))
            x, y = x + 12 * math.cos(turn), y + 12 * math.sin(turn)
        draw.line(path, tuple(colour.clip(0, 255).astype(int)), thickness)
    return grown


def _falling_water(scene: Image.Image, random: Random) -> Image.Image:
    """Unbroken threads of every width, which hide the scene. Bark and curtains are like it."""
    numbers = np.random.default_rng(random.getrandbits(32))
    threads = sum(
        _noise(columns, random.randint(3, 9), numbers) * random.uniform(0.3, 1) * weight
        for columns, weight in ((14, 1), (40, 0.8), (100, 0.7), (220, 0.5))
    )
    cover = 1 / (1 + np.exp(-threads * random.uniform(0.7, 2) - random.uniform(-0.5, 1)))
    behind = np.asarray(scene.resize((24, 24)).resize(scene.size)) * random.uniform(0.2, 0.7)
    water = random.uniform(170, 245) + numbers.uniform(-12, 12, 3)
    fall = _picture(behind + (water - behind) * np.expand_dims(cover, -1))
    return fall.rotate(random.gauss(0, 6), Image.Resampling.BILINEAR)


def _noise(columns: int, rows: int, numbers: np.random.Generator) -> NDArray[np.float32]:
    coarse = Image.fromarray(numbers.standard_normal((rows, columns), np.float32))
    return np.asarray(coarse.resize((DRAWN, DRAWN), Image.Resampling.BICUBIC))


def _picture(levels: NDArray[Any]) -> Image.Image:
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))
