"""What every architecture's settings give. Free of torch, so that a recipe validates at once."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from msgspec import Meta

from edge.core.errors import UsageError
from edge.core.settings import Settings
from edge.core.signature import Signature

if TYPE_CHECKING:
    from edge.nets.network import Network

Channels = Annotated[int, Meta(ge=4, le=1024, multiple_of=4)]
Count = Annotated[int, Meta(ge=0, le=64)]
Factor = Annotated[int, Meta(ge=1, le=4)]


class Shape(Settings, tag_field="architecture"):
    """A subclass's `tag` is the name that recipes and checkpoints give its architecture."""

    DEPTHS: ClassVar[tuple[str, ...]] = ("encoder", "middle", "decoder")
    WIDTHS: ClassVar[tuple[str, ...]] = ()
    FIXED: ClassVar[tuple[str, ...]] = ()  # what pruning cannot change

    @property
    def architecture(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def signature(self) -> Signature:
        raise NotImplementedError

    def build(self) -> Network:
        """A network of this shape, with random weights."""
        raise NotImplementedError

    def inherit(self, teacher: Shape, stated: Collection[str]) -> Self:
        """Fills in from the teacher what the recipe left unsaid, where that makes sense."""
        return self

    def lighter_variants(self) -> list[Self]:
        """The same widths and depths without optional parts, for a latency search to try."""
        return []

    def is_pruned_from(self, teacher: Shape) -> bool:
        return self.architecture == teacher.architecture

    def amounts(self) -> dict[str, tuple[float, ...]]:
        """By key, all that pruning can lower."""
        values: dict[str, Any] = {key: getattr(self, key) for key in (*self.WIDTHS, *self.DEPTHS)}
        return {key: each if isinstance(each, tuple) else (each,) for key, each in values.items()}

    def describe(self) -> str:
        return ", ".join(f"{key} {getattr(self, key)}" for key in (*self.WIDTHS[:1], *self.DEPTHS))

    def check_prunable_from(self, teacher: Shape) -> None:
        """Pruning only removes, so the teacher must hold all that the student has."""
        if not self.is_pruned_from(teacher):
            raise UsageError(
                f"A {self.architecture} network is pruned from one of its own kind, and the "
                f"teacher recipe's is {teacher.architecture}. Give --teacher, or name another."
            )
        advice = "Change the network, or train a teacher like it."
        for key in self.FIXED:
            if getattr(self, key) != (theirs := getattr(teacher, key)):
                raise UsageError(f"network.{key} must be the teacher's ({theirs}). {advice}")
        for key, wanted in self.amounts().items():
            held = teacher.amounts()[key]
            if len(wanted) != len(held):
                raise UsageError(
                    f"network.{key} needs {len(held)} entries, one for each of the teacher's "
                    f"levels. {advice}"
                )
            if any(mine > theirs for mine, theirs in zip(wanted, held, strict=True)):
                raise UsageError(
                    f"network.{key} = {getattr(self, key)} asks for more than the teacher has "
                    f"({getattr(teacher, key)}). Lower it, or train a larger teacher."
                )
