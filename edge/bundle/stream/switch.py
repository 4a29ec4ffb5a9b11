"""A decision about each frame, made steady enough not to be seen."""

from edge.bundle.passes import WHOLE

FADE = 2  # a frame
FRAMES_TO_TURN = {True: 3, False: 15}


class Switch:
    """The first frame decides at once. After that it takes a run of them, and then a fade."""

    def __init__(self) -> None:
        self._is_on: bool | None = None
        self._against = self.share = 0

    def update(self, fires: bool) -> int:
        """Gives the share of the correction, in 16ths."""
        if self._is_on is None:
            self._is_on, self.share = fires, WHOLE * fires
        self._against = 0 if fires == self._is_on else self._against + 1
        if self._against == FRAMES_TO_TURN[fires]:
            self._is_on, self._against = fires, 0
        self.share = min(max(self.share + (FADE if self._is_on else -FADE), 0), WHOLE)
        return self.share
