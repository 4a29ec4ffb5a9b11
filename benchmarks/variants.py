"""The mid network trained briefly, with one part of the method changed at a time."""

from copy import replace
from typing import Any

from edge.compress.pipeline import Pipeline, Stage
from edge.compress.recipe import Distillation, TeacherRecipe, read_recipe, shipped_recipe
from edge.training.schedule import Schedule

STEPS, PATCHES = 5000, (128,)
FIVE_LOSSES = {
    "log_mse": 0,
    "charbonnier": 1,
    "spectrum": 0.08,
    "gradient_direction": 0.05,
    "offset_diversity": 0.02,
    "gate_sparsity": 0.01,
}
# Changes to the network, and to the schedule. Other networks take about as long in LiteRT.
CHANGES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "from nothing": ({}, {}),
    "more blocks in place of sampling": (
        {"sampling": "none", "encoder": (2, 3), "middle": 5, "decoder": (3, 3)},
        {},
    ),
    "base grid at spacing 1": ({"spacing": 1}, {}),
    "depthwise blocks": ({"block": "depthwise", "expansion": 2}, {}),
    "no offset or gate loss": ({}, {"loss": {}}),
    "Charbonnier, spectrum and gradient losses": ({}, {"loss": FIVE_LOSSES}),
}


def variants(pipeline: Pipeline) -> dict[str, Stage]:
    mid = read_recipe(shipped_recipe("mid"))
    schedule = mid.distil.as_values(*Schedule.__struct_fields__) | {
        "steps": STEPS,
        "patches": PATCHES,
    }
    stages = {
        name: pipeline.teacher(
            TeacherRecipe.parse(
                {"network": mid.network.as_values() | network, "train": schedule | train}
            )
        )
        for name, (network, train) in CHANGES.items()
    }
    distilled = replace(mid, distil=Distillation.parse(schedule))
    return stages | {"pruned and distilled": pipeline.stages(distilled)["distil"]}
