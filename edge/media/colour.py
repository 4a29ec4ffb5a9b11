"""Colour tags as ICC profiles, and CMYK as RGB."""

import io
from collections.abc import Sequence

import numpy as np

from edge.core.pixels import Pixels, strips
from edge.media.levels import Levels, in_8_bits

# The x and y of white, red, green and blue, by their number in ITU-T H.273.
_D65 = (0.3127, 0.3290)
SRGB = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
_PRIMARIES = {
    1: SRGB,
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    12: (*_D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
# None is the sRGB curve, with which viewers also show stills that name a video curve.
_GAMMAS = {1: None, 4: 2.2, 5: 2.8, 6: None, 8: 1.0, 13: None, 14: None, 15: None}
_UNSPECIFIED = 2


def tagged(primaries: int, transfer: int, levels: Levels) -> tuple[tuple[int, int] | None, bytes]:
    """`Photo.cicp` and `Photo.implied_icc`. No profile can stand for PQ or HLG."""
    primaries = 1 if primaries == _UNSPECIFIED else primaries
    transfer = 13 if transfer == _UNSPECIFIED else transfer
    if (primaries, transfer) == (1, 13):
        return None, b""
    if primaries not in _PRIMARIES or transfer not in _GAMMAS:
        return (primaries, transfer), b""
    return (primaries, transfer), profile(_PRIMARIES[primaries], _GAMMAS[transfer], levels)


def profile(chromaticities: Sequence[float], gamma: float | None, levels: Levels) -> bytes:
    import imagecodecs

    coded = np.linspace(0, 1, 1024)
    srgb = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    is_grey = levels.shape[2] < 3
    return imagecodecs.cms_profile(
        "gray" if is_grey else "rgb",
        whitepoint=chromaticities[:2],
        primaries=None if is_grey else chromaticities[2:],
        transferfunction=np.rint((coded**gamma if gamma else srgb) * 65535).astype(np.uint16),
    )


def from_cmyk(inks: Levels, icc: bytes) -> Pixels:
    """To sRGB, through the file's profile if it has one."""
    from PIL import Image, ImageCms

    srgb = ImageCms.createProfile("sRGB")
    transform = ImageCms.buildTransform(io.BytesIO(icc), srgb, "CMYK", "RGB") if icc else None
    pixels = np.empty((*inks.shape[:2], 3), np.uint8)
    for rows in strips(*inks.shape[:2]):
        strip = in_8_bits(inks[rows])
        image = Image.frombytes("CMYK", strip.shape[1::-1], strip.tobytes())
        pixels[rows] = np.asarray(transform.apply(image) if transform else image.convert("RGB"))
    return pixels
