"""What a task owns. Free of torch: its synthesis is imported when it is first used."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from edge.core.errors import UsageError
from edge.core.rules import Rules
from edge.core.signature import Signature

if TYPE_CHECKING:
    from edge.tasks.synthesis.base import Synthesis


@dataclass(frozen=True)
class Task:
    name: str
    summary: str  # what its models do, as a sentence without its subject
    synthesis: Callable[[], Synthesis]
    signature: Signature = field(default_factory=Signature)  # also gives its do-nothing baseline
    # The name of its shipped model, and of that model's recipe.
    model_pattern: str = "{tier}"
    teacher_recipe: str = "teacher"
    helpers: tuple[Task, ...] = ()  # whose shipped models run before its own
    rules: Rules | None = None
    ships_models: bool = True  # or else only recipes

    @classmethod
    def in_own_folder(
        cls,
        name: str,
        summary: str,
        synthesis: Callable[[], Synthesis],
        signature: Signature | None = None,
        *,
        ships_models: bool = True,
    ) -> Self:
        """One with a teacher and three tiers, in `recipes/<name>/` and `models/<name>/`."""
        files = f"{name}/{{tier}}", f"{name}/teacher"
        signature = signature or Signature()
        return cls(name, summary, synthesis, signature, *files, ships_models=ships_models)

    def require_models(self) -> None:
        if not self.ships_models:
            raise UsageError(
                f"--task {self.name} ships a recipe and no model. Make a bundle from clean photos, "
                f"with: edge build --task {self.name} --data PHOTOS --target tflite"
            )

    def model_name(self, tier: str) -> str:
        return self.model_pattern.format(tier=tier)
