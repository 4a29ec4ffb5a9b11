"""Between a clip's stored frames and the upright RGB that the models see."""

import struct

import av
import numpy as np
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from edge.core.pixels import Pixels
from edge.media.levels import as_stored, upright

EXACT = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
UNSPECIFIED = 2  # a matrix, in ITU-T H.273
# EXIF's orientation, by the signs of a display matrix's first two rows.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def display_matrix(stream: av.VideoStream) -> tuple[int, ...] | None:
    stored = stream.codec_context.coded_side_data.get("display_matrix")
    return struct.unpack("9i", stored) if stored else None


def colour_matrix(frame: av.VideoFrame) -> int:
    """Where a clip does not say, players guess from its size."""
    if frame.colorspace != UNSPECIFIED:
        return frame.colorspace
    return Colorspace.ITU709 if min(frame.width, frame.height) >= 720 else Colorspace.ITU601


class Converter:
    """A correction is added to the stored planes, so a trip through 8-bit RGB costs nothing."""

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame) -> None:
        a, b, _, c, d = map(int, np.sign((display_matrix(stream) or (1, 0, 0, 0, 1))[:5]))
        self._orientation = _ORIENTATIONS.get((a, b, c, d), 1)
        self._matrix = colour_matrix(first)
        self._is_full = first.color_range == 2 or first.format.name.startswith("yuvj")
        self._fine_format = f"yuv{first.format.name.lstrip('yuvja')[:3]}p16le"
        self._to_rgb, self._to_yuv, self._enlarging = (VideoReformatter() for _ in range(3))

    def pixels(self, frame: av.VideoFrame) -> Pixels:
        return upright(self._stored_pixels(frame), self._orientation)

    def corrected(self, frame: av.VideoFrame, before: Pixels, after: Pixels) -> av.VideoFrame:
        """`before` is the frame's own pixels."""
        before, after = (as_stored(each, self._orientation) for each in (before, after))
        if before.shape != after.shape:
            height, width = after.shape[:2]
            frame = self._enlarging.reformat(
                frame, width, height, interpolation=Interpolation.BICUBIC | EXACT
            )
            before = self._stored_pixels(frame)
        elif np.array_equal(before, after):
            return frame
        frame.make_writable()  # the decoder still predicts from it
        bits = frame.format.components[0].bits
        for levels, old, new in zip(
            _planes(frame), self._yuv(before), self._yuv(after), strict=False
        ):
            change = np.subtract(new, old, dtype=np.int32)
            change += 1 << 16 - bits >> 1
            change >>= 16 - bits
            change += levels
            levels[:] = change.clip(0, (1 << bits) - 1, out=change)
        return frame

    def _stored_pixels(self, frame: av.VideoFrame) -> Pixels:
        converted = self._to_rgb.reformat(
            frame,
            format="rgb24",
            src_colorspace=self._matrix,
            src_color_range=1 + self._is_full,
            interpolation=Interpolation.BILINEAR | EXACT,
        )
        pixels: Pixels = converted.to_ndarray().view(np.uint8)
        return pixels

    def _yuv(self, pixels: Pixels) -> list[NDArray[np.unsignedinteger]]:
        converted = self._to_yuv.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24"),
            format=self._fine_format,
            dst_colorspace=self._matrix,
            dst_color_range=1 + self._is_full,
            interpolation=Interpolation.BILINEAR | EXACT,
        )
        return _planes(converted)


def _planes(frame: av.VideoFrame) -> list[NDArray[np.unsignedinteger]]:
    kind = np.dtype("u1" if frame.format.components[0].bits <= 8 else "<u2")
    return [
        np.frombuffer(memoryview(plane), kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
