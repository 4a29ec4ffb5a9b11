"""TIFF. tifffile codes the pixels, and Pillow the tags, since tifffile writes no EXIF."""

import shutil
import struct
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from edge.core.errors import UsageError
from edge.core.pixels import strips
from edge.media import exif
from edge.media.bitrate import matching_quality
from edge.media.colour import from_cmyk
from edge.media.contents import Photo, check_single, check_size, raw_refusal
from edge.media.images import writable_tags
from edge.media.levels import Levels, colours, enlarged, has_alpha, packed, scale_by_alpha, upright

_XMP, _IPTC, _PHOTOSHOP, _LAYERS, _DNG = 700, 33723, 34377, 37724, 50706
_RESOLUTION = {282, 283, 296}
_CHANNELS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_KEPT_COMPRESSIONS = (COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.JPEG)


@dataclass
class Native:
    compression: int = COMPRESSION.ADOBE_DEFLATE
    subsampling: tuple[int, int] = (1, 1)  # of JPEG's chroma
    is_premultiplied: bool = False
    more_channels: Levels | None = None  # such as a scanner's infrared
    tags: dict[int, bytes] = field(default_factory=dict)


def read(path: Path) -> Photo:
    with tifffile.TiffFile(path) as file:
        page = _picture(path, file)
        native = Native()
        photo = Photo(path, "TIFF", _samples(page), native=native, icc=page.iccprofile or b"")
        photo.xmp, photo.iptc = _bytes(page, _XMP), _bytes(page, _IPTC)
        photo.orientation = int(page.tags.valueof(ExifTags.Base.Orientation, 1))
        try:
            photo.exif = _exif(path, page)
        except struct.error, TypeError, ValueError:  # odd types, or a big-endian BigTIFF
            photo.left_out.append("its EXIF")
        if page.compression in _KEPT_COMPRESSIONS:
            native.compression = page.compression
        if page.compression == COMPRESSION.JPEG:
            photo.coded_bytes = sum(page.databytecounts)
            if page.photometric == PHOTOMETRIC.YCBCR:
                native.subsampling = page.subsampling or (2, 2)
        if page.resolutionunit != tifffile.RESUNIT.NONE and "XResolution" in page.tags:
            photo.dpi = page.get_resolution(tifffile.RESUNIT.INCH)
        if _PHOTOSHOP in page.tags:
            native.tags[_PHOTOSHOP] = _bytes(page, _PHOTOSHOP)
            photo.only_native.append("its Photoshop settings and paths")
        if _LAYERS in page.tags:  # Photoshop would show them in the restored picture's place
            photo.left_out.append("its Photoshop layers")
        if any(each.is_mask for each in _pages(file)):
            photo.left_out.append("its mask")
        _sort_channels(photo, page)
    return photo


def _pages(file: tifffile.TiffFile) -> list[Any]:
    return [each for page in file.pages[:64] for each in (page, *(page.aspage().pages or ()))]


def _picture(path: Path, file: tifffile.TiffFile) -> Any:
    """The one page that is not a thumbnail, if it can be restored."""
    pages = _pages(file)
    sensor = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
    file.filehandle.seek(8)
    if file.filehandle.read(3) == b"CR\2" or any(
        _DNG in page.tags or page.photometric in sensor for page in pages
    ):
        raise raw_refusal(path)
    pictures = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]
    if not pictures:
        raise UsageError(f"{path} cannot be read: it is cut short. Copy it again.")
    page = pictures[0]
    check_single(path, len(pictures) * page.imagedepth)
    check_size(path, page.imagewidth, page.imagelength)
    if page.dtype is None or page.dtype.kind not in "ub" or page.dtype.itemsize > 2:
        kind = "floating-point" if page.sampleformat == 3 else "signed or 32-bit"
        raise UsageError(f"{path} holds {kind} values. Save it as 8- or 16-bit RGB.")
    if page.photometric not in _CHANNELS:
        space = getattr(page.photometric, "name", "unknown")
        raise UsageError(f"{path} holds {space} colours. Save it as 8- or 16-bit RGB.")
    if np.add(page.dataoffsets, page.databytecounts).max() > file.filehandle.size:
        raise UsageError(f"{path} cannot be read: it is cut short. Copy it again.")
    return page


def _samples(page: Any) -> Levels:
    """Interleaved, and over the whole range of 8 or 16 bits."""
    planes = page.asarray(squeeze=False)[:, 0]  # [planes, H, W, samples in a plane]
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2).copy()
    samples = samples.view(np.uint8) if samples.dtype == bool else samples
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        return np.dstack([palette[samples[..., 0]], samples[..., 1:].astype(np.uint8)])
    top, stored_top = np.iinfo(samples.dtype).max, 2 ** np.max(page.bitspersample).item() - 1
    if stored_top != top and not isinstance(page.bitspersample, tuple):  # tifffile scales those
        for rows in strips(*samples.shape[:2]):
            samples[rows] = np.rint(samples[rows] * (top / stored_top))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        np.invert(samples[..., 0], samples[..., 0])
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG) and len(planes) == 1
    if page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg:  # whose decoder gives RGB
        coded = Image.frombytes("YCbCr", samples.shape[1::-1], samples.astype("u1", casting="safe"))
        return np.array(coded.convert("RGB"))
    return samples


def _sort_channels(photo: Photo, page: Any) -> None:
    """Into colours and alpha, and the rest."""
    samples, native = photo.levels, photo.native
    count = 3 if page.photometric == PHOTOMETRIC.PALETTE else _CHANNELS[page.photometric]
    kinds = dict(enumerate(page.extrasamples, count))
    # As in libtiff, a fourth channel that nothing describes is alpha.
    extra = range(count, samples.shape[2])
    alpha = [at for at in extra if kinds.get(at, EXTRASAMPLE.UNASSALPHA) in _ALPHAS][:1]
    if page.photometric == PHOTOMETRIC.SEPARATED:
        rgb = from_cmyk(samples[..., :4], photo.icc).astype(samples.dtype, copy=False)
        rgb *= np.iinfo(rgb.dtype).max // 255
        photo.levels, photo.icc = np.dstack([rgb, samples[..., alpha]]), b""
    elif len(alpha) < len(extra):
        photo.levels = samples.take([*range(count), *alpha], 2)
    if rest := [at for at in extra if at not in alpha]:
        native.more_channels = upright(samples.take(rest, 2), photo.orientation or 1)
        photo.only_native.append("its extra channels")
    if alpha and kinds.get(alpha[0]) == EXTRASAMPLE.ASSOCALPHA:
        native.is_premultiplied = True
        scale_by_alpha(photo.levels, -1)


def _bytes(page: Any, code: int) -> bytes:
    """As stored, whatever type the tag claims."""
    if not (tag := page.tags.get(code)):
        return b""
    page.parent.filehandle.seek(tag.valueoffset)
    return bytes(page.parent.filehandle.read(tag.valuebytecount))


def _exif(path: Path, page: Any) -> bytes:
    stored, tags = Image.Exif(), Image.Exif()
    stored.bigtiff, stored.endian = page.parent.is_bigtiff, page.parent.byteorder
    apart = exif.TIFF_LAYOUT | {_XMP, _IPTC, _PHOTOSHOP, _LAYERS}
    if page.is_shaped or page.is_imagej or page.is_ome:  # a description of the layout
        apart |= {ExifTags.Base.ImageDescription}
    with path.open("rb") as file:
        stored.load_from_fp(file, page.offset)
        tags.update(writable_tags(stored, apart))
    return exif.bare(tags.tobytes()) if tags.keys() - _RESOLUTION else b""


def write(photo: Photo, path: Path) -> None:
    native = photo.native or Native()
    given, header = Image.Exif(), Image.Exif()
    given.load(photo.exif)
    described = writable_tags(given, exif.TIFF_LAYOUT)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        plain = Path(folder, "plain.tif")
        _write_pixels(photo, native, plain)
        with plain.open("rb") as pixels, path.open("wb") as file:
            header.load_from_fp(pixels)
            blocks = {_XMP: photo.xmp, _IPTC: photo.iptc} | native.tags
            header.update(described | {code: block for code, block in blocks.items() if block})
            # Pillow counts the strips' offsets from the header's end, where the plain file goes.
            file.write(exif.bare(header.tobytes()))
            pixels.seek(0)
            shutil.copyfileobj(pixels, file)


def _write_pixels(photo: Photo, native: Native, path: Path) -> None:
    levels, compression = photo.levels, native.compression
    kinds = [_ALPHAS[not native.is_premultiplied]] * has_alpha(levels)
    photometric = "rgb" if colours(levels).shape[2] == 3 else "minisblack"
    if native.is_premultiplied:
        scale_by_alpha(levels, 1)
    if (more := native.more_channels) is not None:
        more = more if more.shape[:2] == levels.shape[:2] else enlarged(more, *levels.shape[:2])
        levels, kinds = np.dstack([levels, more]), kinds + [EXTRASAMPLE.UNSPECIFIED] * more.shape[2]
    if compression == COMPRESSION.JPEG and (kinds or levels.dtype != np.uint8):
        compression = COMPRESSION.ADOBE_DEFLATE
    is_jpeg = compression == COMPRESSION.JPEG
    tifffile.imwrite(
        path,
        levels[..., 0] if levels.shape[2] == 1 else levels,
        photometric=photometric,
        planarconfig="contig" if levels.shape[2] > 1 else None,
        extrasamples=kinds or None,
        compression=compression,
        compressionargs={"level": _jpeg_quality(photo, native)} if is_jpeg else None,
        subsampling=native.subsampling if is_jpeg and photometric == "rgb" else None,
        predictor=compression in (COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE),
        iccprofile=photo.icc or None,
        resolution=photo.dpi,
        software=False,
        metadata=None,
    )


def _jpeg_quality(photo: Photo, native: Native) -> int:
    def encode(sample: Levels, quality: int) -> bytes:
        sample = packed(sample)
        return bytes(imagecodecs.jpeg8_encode(sample, quality, subsampling=native.subsampling))

    return matching_quality(photo.levels, photo.coded_bytes or 0, encode, range(50, 101))
