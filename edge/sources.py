"""From an order to the checkpoints that its bundles are made from."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from edge.budget import Stopwatch, within_budget
from edge.bundle.make import Source
from edge.bundle.manifest import Search
from edge.bundle.samples import sample_pairs
from edge.console import say
from edge.errors import UsageError
from edge.nets.checkpoints import Checkpoint
from edge.nets.shape import PublishedShape
from edge.order import Order
from edge.pipeline import Pipeline
from edge.quality import Pair
from edge.teachers.given import open_teacher
from edge.tiers import AS_IS
from edge.training.machines import here
from edge.training.offsets import PROBE_SIDE, learned_offsets

AS_IS_PIXELS = 3 * 256 * 256  # a large network is slow, and in float it has no noise to average


def sources(order: Order, stopwatch: Stopwatch | None) -> Iterator[Source]:
    given = open_teacher(order.teacher) if order.teacher else None
    if given and order.recipes and not order.data and not given.is_mobile:
        raise UsageError(
            f"{order.teacher} has to be distilled, which needs pictures like those it restores. "
            "Give --data a folder of pairs in input/ and target/, or with input/ alone."
            + (" --as-is exports it without training." if given.checkpoint else "")
        )
    recipes = {
        name: each.under(given.shape if given else None) for name, each in order.recipes.items()
    }
    colours = min((each.network.colours for each in recipes.values()), default=3)
    if colours not in (1, 3):
        raise UsageError(f"network.colours = {colours} can be trained, but a bundle takes RGB.")
    pipeline = Pipeline(order.data, given, colours)

    @cache
    def pairs(height: int, width: int) -> list[Pair]:
        own = pipeline.examples.held_out if pipeline.examples and pipeline.examples.paired else None
        return sample_pairs(height, width, own, None if recipes else AS_IS_PIXELS)

    def source(
        tier: str, checkpoint: Checkpoint, recipe: dict[str, Any], search: Search | None = None
    ) -> Source:
        samples = checkpoint.shape.sampling != "none"
        offsets = learned_offsets(checkpoint, pairs(PROBE_SIDE, PROBE_SIDE)) if samples else []
        return Source(tier, checkpoint, recipe, pairs(order.height, order.width), offsets, search)

    if given and not recipes:
        if not given.checkpoint:
            raise UsageError(
                f"--as-is takes a NAFNet, a Restormer or a checkpoint from edge.train. "
                f"{order.teacher} can be distilled: leave --as-is out, and give --data."
            )
        if pipeline.examples and pipeline.examples.data.kind == "inputs":
            raise UsageError(f"--as-is is checked on pairs, and {order.data} has no targets.")
        history = pipeline.given_history if order.data else given.checkpoint.history
        yield source(AS_IS, replace(given.checkpoint, history=history), {})
    for recipe in recipes.values():
        pipeline.int8(recipe)  # one that does not fit its teacher shows before the long work
    for tier, recipe in recipes.items():
        search = None
        if stopwatch and order.budget_ms:
            if here().processes > 1:
                raise UsageError("A latency budget is searched by one process. Leave out torchrun.")
            recipe, search = within_budget(pipeline, recipe, order.budget_ms, stopwatch)
        checkpoint = pipeline.int8(recipe).result()
        if not here().leads:  # under torchrun, the others only help to train
            continue
        if isinstance(checkpoint.shape, PublishedShape) or (given and not given.is_mobile):
            _compare_with_teacher(checkpoint)
        yield source(
            tier, checkpoint, recipe.model_dump(exclude={"teacher"} if given else None), search
        )


def _compare_with_teacher(student: Checkpoint) -> None:
    teacher = [stage for stage in student.history if stage.name == "teacher"][-1].defect_psnr
    mine = student.history[-1].defect_psnr
    say(f"Held-out PSNR in PyTorch: teacher {teacher:.2f} dB, int8 student {mine:.2f} dB.")
