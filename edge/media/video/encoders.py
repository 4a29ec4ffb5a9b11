"""The encoder for a restored clip: of the source's codec, at about its quality."""

import math
from fractions import Fraction

import av
from av.container import OutputContainer

from edge.core.errors import UsageError
from edge.media.video.frames import colour_matrix, display_matrix
from edge.media.video.source import Source

# By the source's codec: the encoder, its options, and the CRF from H.264's. Others become H.264.
_H264 = "libx264", {"preset": "veryfast"}, lambda crf: crf
_VP9 = "libvpx-vp9", {"b": "0", "cpu-used": "4", "row-mt": "1"}, lambda crf: 2 * crf - 16
_ENCODERS = {
    "hevc": ("libx265", {"preset": "veryfast", "x265-params": "log-level=none"}, lambda crf: crf),
    "vp8": _VP9,
    "vp9": _VP9,
    "av1": _VP9,
    "prores": ("prores_ks", {}, None),
    "ffv1": ("ffv1", {}, None),
}
_PRORES_PROFILES = {"apco": 0, "apcs": 1, "apcn": 2, "apch": 3, "ap4h": 4, "ap4x": 5}
_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
LONGEST_SIDE = 8192


def crf_for(bits_per_pixel: float) -> int:
    """Six steps halve the rate. A thrifty source may only be a simple one, so there is a limit."""
    return round(min(max(19 - 3 * math.log2(bits_per_pixel / 0.1), 10), 19))


def add_video(output: OutputContainer, source: Source, scale: int) -> av.VideoStream:
    own, first = source.video.codec_context, source.first
    width, height, format = first.width * scale, first.height * scale, first.format.name
    if max(width, height) > LONGEST_SIDE:
        raise UsageError(
            f"{source.path} would be {width}x{height}, and a clip's sides end at {LONGEST_SIDE} px."
        )
    name, options, crf = _ENCODERS.get(own.codec.canonical_name, _H264)
    if name == "libvpx-vp9" and output.format.name == "mov":
        name, options, crf = _H264
    if crf:
        pixels = source.frame_count * first.width * first.height
        options = options | {"crf": str(crf(crf_for(8 * source.video_bytes / pixels)))}
    if name == "prores_ks":
        options = {"profile": str(_PRORES_PROFILES.get(own.codec_tag, 3))}
        format = format.replace("12le", "10le")
    if name.startswith("libx26") and (width % 2 or height % 2):  # only whole cells can be coded
        format = format.replace("420", "444").replace("422", "444")
    if format not in [each.name for each in av.Codec(name, "w").video_formats or ()]:
        raise UsageError(f"{source.path} is stored as {format}, which {name} cannot write.")
    rate = source.video.average_rate or source.video.guessed_rate or Fraction(30)
    stream = output.add_stream(name, rate, options)
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.width, codec.height, codec.pix_fmt, codec.thread_type = width, height, format, "AUTO"
    codec.time_base = stream.time_base = source.video.time_base
    for tag in _TAGS:
        setattr(codec, tag, getattr(first, tag))
    if scale > 1:  # a guess from the new size could differ
        codec.colorspace = colour_matrix(first)
    codec.chroma_sample_location = first.chroma_location
    if source.video.sample_aspect_ratio:
        codec.sample_aspect_ratio = source.video.sample_aspect_ratio
    if name == "libx265" and not source.is_matroska:
        codec.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default
    if matrix := display_matrix(source.video):
        stream.set_display_matrix([*matrix[:6], matrix[6] * scale, matrix[7] * scale, matrix[8]])
    return stream
