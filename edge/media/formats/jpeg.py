"""JPEG. libjpeg-turbo decodes straight into an array, and Pillow reads the header and encodes."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL.JpegImagePlugin import get_sampling

from edge.core.errors import UsageError
from edge.media import exif, xmp
from edge.media.colour import from_cmyk
from edge.media.contents import Photo, check_size
from edge.media.formats import trailer
from edge.media.formats.segments import ISO_GAIN_MAP, MOST_BYTES, read_header, segment
from edge.media.images import to_image

_XMP, _MORE_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP, _IPTC = b"Photoshop 3.0\0", 0x0404
_ICC = b"ICC_PROFILE\0"
# Segments that are written anew, or that describe only the old coding.
_REWRITTEN = (b"JFIF\0", b"JFXX\0", b"Adobe", exif.PREFIX, _XMP, _ICC, trailer.MPF)
_FULL_CHROMA, _HALF_WIDTH_CHROMA, _QUARTER_CHROMA = range(3)


@dataclass
class Native:
    tables: list[list[int]]  # of quantization, which set the quality
    subsampling: int
    segments: list[tuple[str, bytes]]
    parts: list[trailer.Part]
    is_sideways: bool = False


def read(path: Path) -> Photo:
    file = path.read_bytes()
    header, start = read_header(file)
    check_size(path, *header.size)
    end = file.find(b"\xff\xd9", start) + 2
    if end < 2:
        raise UsageError(f"{path} cannot be read: it is cut short. Copy it again.")
    parts, info = trailer.read(path, file, end, header), header.info
    space = {"L": "GRAYSCALE"}.get(header.mode, header.mode)
    photo = Photo(
        path,
        "JPEG",
        np.atleast_3d(imagecodecs.jpeg8_decode(file, outcolorspace=space)),
        exif=exif.bare(info.get("exif")),
        xmp=info.get("xmp", b""),
        iptc=info.get("photoshop", {}).get(_IPTC, b""),
        dpi=info.get("dpi") if info.get("jfif_unit") else None,
        icc=info.get("icc_profile") or b"",
        coded_bytes=end - start,
        only_native=[*dict.fromkeys(part.name for part in parts)],
    )
    if header.mode == "CMYK":  # which Adobe stores inverted
        photo.levels, photo.icc = from_cmyk(np.invert(photo.levels, photo.levels), photo.icc), b""
    if comment := info.get("comment"):
        photo.text["Comment"] = comment.rstrip(b"\0").decode(errors="replace")
    segments = []
    for name, content in header.applist:
        if name == "APP11" and content.startswith(b"JP"):  # signs the old pixels
            photo.left_out = ["its Content Credentials"]
        elif name == "COM" or not content.startswith(_REWRITTEN):
            segments.append((name, content))
    if has_more_xmp := any(content.startswith(_MORE_XMP) for _, content in segments):
        photo.only_native.append("its extended XMP")
    photo.keeps_orientation = bool(parts) or has_more_xmp
    used = [layer[3] for layer in header.layer[: 3 if header.mode == "RGB" else 1]]
    tables = [header.quantization.get(number, [1] * 64) for number in used]
    is_sideways = (exif.orientation(photo.exif) or 1) > 4 and not photo.keeps_orientation
    subsampling = max(get_sampling(header), _FULL_CHROMA)
    photo.native = Native(tables, subsampling, segments, parts, is_sideways)
    return photo


def write(photo: Photo, path: Path) -> None:
    packet = photo.xmp
    if photo.native:
        segments, parts = photo.native.segments, photo.native.parts
    else:
        segments, parts = _converted(photo)
        packet = xmp.attached(packet, photo.gain_map, photo.video) if parts else packet
    first = []
    for name, prefix, content in (("EXIF", exif.PREFIX, photo.exif), ("XMP", _XMP, packet)):
        if len(prefix + content) > MOST_BYTES:
            photo.left_out.append(f"its {name}, which is too long for JPEG")
        elif content:
            first.append(("APP1", prefix + content))
    stream = io.BytesIO()
    options = _quality(photo) | {"icc_profile": photo.icc, "dpi": photo.dpi or (0, 0)}
    to_image(photo.levels).save(stream, "JPEG", **options)
    coded = memoryview(stream.getvalue())
    split = 4 + int.from_bytes(coded[4:6])  # after the JFIF segment
    start = bytes(coded[:split]) + b"".join(segment(*each) for each in first + segments)
    while coded[split + 1] == 0xE2:  # the profile, which goes before the index
        end = split + 2 + int.from_bytes(coded[split + 2 : split + 4])
        start, split = start + coded[split:end], end
    index = trailer.index(parts, len(start), len(coded) - split)
    with path.open("wb") as file:
        file.writelines([start, index, coded[split:], *(part.content for part in parts)])


def _quality(photo: Photo) -> dict[str, Any]:
    if not (native := photo.native):
        if photo.coded_bytes:
            return {"quality": 90, "subsampling": _QUARTER_CHROMA}
        return {"quality": 97, "subsampling": _FULL_CHROMA}
    tables, subsampling = np.reshape(native.tables, (-1, 8, 8)), native.subsampling
    if native.is_sideways:
        tables = tables.swapaxes(1, 2)
        subsampling = _FULL_CHROMA if subsampling == _HALF_WIDTH_CHROMA else subsampling
    if len(tables) == 3 and np.array_equal(tables[1], tables[2]):
        tables = tables[:2]
    return {"qtables": tables.reshape(-1, 64).tolist(), "subsampling": subsampling}


def _converted(photo: Photo) -> tuple[list[tuple[str, bytes]], list[trailer.Part]]:
    """The segments and the trailer of a photo from another format."""
    described = {
        f"its text {key!r}": ("COM", (text if key == "Comment" else f"{key}: {text}").encode())
        for key, text in photo.text.items()
    }
    if photo.iptc:
        resource = struct.pack(">4sH2xI", b"8BIM", _IPTC, len(photo.iptc)) + photo.iptc
        described["its IPTC captions"] = "APP13", _PHOTOSHOP + resource + bytes(len(resource) % 2)
    segments, parts = [], []
    for name, each in described.items():
        if len(each[1]) > MOST_BYTES:
            photo.left_out.append(f"{name}, which is too long for JPEG")
        else:
            segments.append(each)
    if photo.gain_map:
        segments.append(("APP2", ISO_GAIN_MAP + bytes(4)))  # only its version
        parts.append(trailer.Part(photo.gain_map, attribute=0))
    if photo.video:
        parts.append(trailer.Part(photo.video))
    return segments, parts
