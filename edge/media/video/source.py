"""Reading a clip, and refusing one that could not be written again as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import ColorTrc

from edge.core.errors import UsageError
from edge.media.video import demuxer_for

ADVICE = "Copy it from its source again."
MISSING_SECONDS = 0.5  # that a container's stated length may exceed its packets' by


class Source:
    """What a clip holds. Its tracks stay open until the block of `open_clip` ends."""

    def __init__(self, path: Path, container: InputContainer) -> None:
        self.path, self.container = path, container
        videos = [
            each
            for each in container.streams.video
            if Disposition.attached_pic not in each.disposition
        ]
        if not videos:
            raise UsageError(f"{path} holds no video.")
        self.video = max(videos, key=lambda each: Disposition.default in each.disposition)
        if not self.video.codec_context:
            raise UsageError(f"{path} has video in a codec that FFmpeg cannot decode.")
        self.frame_count, self.video_bytes = self._count()
        first = next(self.frames(), None)
        if first is None:
            raise self._damaged("has no frames")
        self.first = first
        self._check(first)

    def _count(self) -> tuple[int, int]:
        """Without decoding, so that a clip that is cut off is reported before the long work."""
        size, count, video_bytes, end = self.path.stat().st_size, 0, 0, 0.0
        for packet in self.container.demux():
            if packet.is_corrupt:
                raise self._damaged("is cut off or damaged")
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is self.video and packet.size:
                count, video_bytes = count + (not packet.is_discard), video_bytes + packet.size
        if self.is_matroska:
            is_short = (self.container.duration or 0) / av.time_base > end + MISSING_SECONDS
        else:
            entries = (entry for each in self.container.streams for entry in each.index_entries)
            is_short = any(entry.pos + entry.size > size for entry in entries)
        if is_short:
            raise self._damaged(f"is cut off after {end:.1f} s")
        return count, video_bytes

    @property
    def is_matroska(self) -> bool:
        return "matroska" in self.container.format.name

    def _check(self, frame: av.VideoFrame) -> None:
        is_dolby = "dovi_conf" in self.video.codec_context.coded_side_data
        if frame.color_trc == ColorTrc.SMPTE2084:
            kind = "HDR10 (PQ) video. Convert it to HLG or SDR"
        elif is_dolby and frame.color_trc == ColorTrc.UNSPECIFIED:
            kind = "Dolby Vision without an HLG or SDR layer. Convert it to one of those"
        elif frame.interlaced_frame:
            kind = "interlaced. Deinterlace it"
        elif not frame.format.name.startswith("yuv") or len(frame.planes) < 3:
            kind = f"stored as {frame.format.name}, and not as YUV. Convert it to YUV"
        else:
            return
        raise UsageError(f"{self.path} is {kind} first.")

    def contents(self) -> Iterator[av.VideoFrame | av.Packet[Any]]:
        """From the start: the video's frames in order, among the other tracks' packets."""
        with _opened(self.path) as container:
            shape = None
            video = next(each for each in container.streams.video if each.index == self.video.index)
            video.codec_context.options = {"err_detect": "explode"}
            for packet in container.demux():
                if packet.stream is not video:
                    yield from [packet] if packet.size else []
                    continue
                try:
                    frames = video.decode(packet)
                except av.InvalidDataError as error:
                    raise self._damaged("has a frame that cannot be decoded") from error
                for frame in frames:
                    if frame.is_corrupt or frame.pts is None:
                        raise self._damaged("has a frame that cannot be decoded")
                    own = frame.width, frame.height, frame.format.name
                    if own != (shape := shape or own):
                        raise UsageError(
                            f"{self.path} changes its size or format at {frame.time:.1f} s. "
                            "Split it there first."
                        )
                    yield frame

    def frames(self) -> Iterator[av.VideoFrame]:
        return (each for each in self.contents() if isinstance(each, av.VideoFrame))

    def _damaged(self, what: str) -> UsageError:
        return UsageError(f"{self.path} {what}. {ADVICE}")


@contextmanager
def open_clip(path: Path) -> Iterator[Source]:
    with _opened(path) as container:
        yield Source(path, container)


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    """As a file object, since FFmpeg takes a name with a colon for an address."""
    with path.open("rb") as file:
        if not (demuxer := demuxer_for(file.read(8))):
            raise UsageError(f"{path} is not an MP4, QuickTime, Matroska or WebM clip. Convert it.")
        file.seek(0)
        try:
            container = av.open(file, "r", format=demuxer)
        except (av.InvalidDataError, av.EOFError) as error:
            raise UsageError(
                f"{path} is cut off or damaged: its index is missing. {ADVICE}"
            ) from error
        with container:
            yield container
