from collections.abc import Collection
from typing import Annotated, Self

from msgspec import Meta

from edge.nets.sampling.shape import SamplingShape
from edge.nets.shape import Shape

OVERLAP = 64


class PublishedShape(SamplingShape):
    """The first level works at the picture's own size, and each further one is twice as wide."""

    # Only 1 and 3 are trained, but a stored checkpoint may hold any of these.
    colours: Annotated[int, Meta(ge=1, le=16)] = 3

    def inherit(self, teacher: Shape, stated: Collection[str]) -> Self:
        if not self.is_pruned_from(teacher):
            return self
        own = self.as_values("architecture", *stated)
        return self.checked(teacher.as_values() | own, "network")
