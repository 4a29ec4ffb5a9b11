"""Writing a clip with new frames, and with all else that the original carried."""

import io
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import av
from av.container import OutputContainer
from av.stream import Disposition, Stream
from av.video.frame import PictureType

from edge.core.errors import UsageError
from edge.core.files import named_when_full, writing_new
from edge.media.video.encoders import add_video
from edge.media.video.source import Source

Change = Callable[[Iterator[av.VideoFrame]], Iterable[av.VideoFrame]]
# What the video's own track can carry and PyAV cannot write.
_SIDE_DATA = {
    "dovi_conf": "its Dolby Vision metadata",
    "ambient_viewing_environment": "its viewing environment",
    "mastering_display_metadata": "its mastering display",
    "spherical": "its 360° projection",
    "stereo_3d": "its stereo layout",
    "icc_profile": "its colour profile",
    "frame_cropping": "its crop",
}
_OF_THE_MUXER = {"major_brand", "minor_version", "compatible_brands", "encoder", "duration"}


def save_clip(source: Source, change: Change, scale: int, path: Path) -> tuple[Path, list[str]]:
    """`change` gives a frame for each frame, and may read ahead.

    Returns where the clip went, and the names of what was left out.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # It has no name while it grows, so even a process that is killed leaves nothing behind.
    with named_when_full(path), tempfile.TemporaryFile(dir=path.parent) as file:
        with _new_container(source, file) as output:
            left_out = _write(source, output, change, scale)
        file.seek(0)
        with av.open(file, "r", format=source.container.format.name.partition(",")[0]) as written:
            lost = _tags(source.container.metadata).keys() - _tags(written.metadata).keys()
        file.seek(0)
        with writing_new(path) as new, new.partial.open("wb") as named:
            shutil.copyfileobj(file, named)
    return new.path, left_out + [f"its tag {key}" for key in sorted(lost)]


def _new_container(source: Source, file: IO[bytes]) -> OutputContainer:
    tags = source.container.metadata
    if source.is_matroska:
        muxer = "webm" if source.path.suffix.lower() == ".webm" else "matroska"
        return av.open(file, "w", format=muxer, options={"avoid_negative_ts": "disabled"})
    ticks = str(source.video.time_base.denominator)
    options = {"video_track_timescale": ticks, "movie_timescale": ticks}
    if any("." in key for key in tags):  # as in com.apple.quicktime.model
        options["movflags"] = "use_metadata_tags"
    muxer = {"qt": "mov", "3g": "3gp"}.get(tags.get("major_brand", "qt")[:2], "mp4")
    return av.open(file, "w", format=muxer, container_options=options)


def _write(source: Source, output: OutputContainer, change: Change, scale: int) -> list[str]:
    tracks, left_out = _add_tracks(source, output, scale)
    video = tracks.pop(source.video.index)
    assert isinstance(video, av.VideoStream)
    timings, durations, last_times = (
        deque[tuple[int, int]](),
        dict[int | None, int](),
        dict[int, int](),
    )

    def frames() -> Iterator[av.VideoFrame]:
        for each in source.contents():
            if isinstance(each, av.VideoFrame):
                timings.append((each.pts or 0, each.duration))
                yield each
            elif (index := each.stream_index) in tracks and is_next(index, each.dts):
                each.stream = tracks[index]
                output.mux(each)

    def is_next(index: int, time: int | None) -> bool:
        """Where an edit list joins two parts, packets before the second only prime a decoder."""
        if time is not None and time <= last_times.get(index, time - 1):
            return tracks[index].type == "subtitle"
        last_times.update({} if time is None else {index: time})
        return True

    def encode(frame: av.VideoFrame | None) -> None:
        for packet in video.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            output.mux(packet)

    last = None
    for frame in change(frames()):
        time, duration = timings.popleft()
        frame.pts = last = time if last is None else max(time, last + 1)
        frame.time_base, durations[last] = source.video.time_base, duration
        frame.pict_type = PictureType.NONE  # or the encoder would copy the source's
        encode(frame)
    encode(None)
    return left_out


def _add_tracks(
    source: Source, output: OutputContainer, scale: int
) -> tuple[dict[int, Stream], list[str]]:
    """By their indices in the source."""
    tracks, side_data = dict[int, Stream](), source.video.codec_context.coded_side_data
    left_out = [name for kind, name in _SIDE_DATA.items() if kind in side_data]
    if Disposition.multilayer in source.video.disposition:
        left_out.append("its second view")
    for stream in source.container.streams:
        if stream is source.video:
            track: Stream = add_video(output, source, scale)
        elif stream.type == "data" and "timecode" in stream.metadata:
            continue  # the muxer makes it anew from the video's tag
        elif _can_copy(source, stream):
            track = output.add_stream_from_template(stream, opaque=True)
        else:
            left_out.append(f"its {stream.type} track {stream.index}")
            continue
        track.metadata.update(_tags(stream.metadata))
        track.disposition, tracks[stream.index] = stream.disposition, track
    if source.container.streams.audio and not output.streams.audio:
        raise UsageError(f"{source.path} has sound that cannot be copied. Convert it to AAC first.")
    output.metadata.update(_tags(source.container.metadata))
    output.set_chapters(source.container.chapters())
    return tracks, left_out


def _can_copy(source: Source, stream: Stream) -> bool:
    """A muxer writes a track whose codec it does not know without its description."""
    if not stream.name and stream.type != "attachment":
        return False
    with suppress(ValueError, av.FFmpegError), _new_container(source, io.BytesIO()) as trial:
        trial.add_stream_from_template(stream, opaque=True)
        trial.start_encoding()
        return True
    return False


def _tags(metadata: dict[str, Any]) -> dict[str, str]:
    tags = {key: value for key, value in metadata.items() if key.lower() not in _OF_THE_MUXER}
    if "creation_time" in tags:  # FFmpeg joins the header's to a tag's, and cannot read that back
        tags["creation_time"] = tags["creation_time"].partition(";")[0]
    return tags
