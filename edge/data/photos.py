"""Reading and writing photos, with all that they carry besides 8-bit RGB."""

import io
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps

from edge.data.pixels import Pixels
from edge.errors import UsageError
from edge.files import replacing

MOST_PIXELS = 256_000_000
SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif"})
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "HEIF"]
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 97, "subsampling": 0},
    "PNG": {"compress_level": 3},
    "WEBP": {"lossless": True, "exact": True, "method": 1},
    "HEIF": {"quality": 95},
}
# TIFF keeps its own structure among the EXIF tags, and that describes the old file only.
_TIFF_LAYOUT = {
    *range(254, 267),
    273,
    277,
    278,
    279,
    284,
    317,
    320,
    *range(322, 326),
    338,
    339,
    347,
}
_TIFF_LAYOUT |= {*range(529, 533), 34675}

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MOST_PIXELS


def photos_in(folder: Path, suffixes: frozenset[str] = SUFFIXES) -> list[Path]:
    """Every photo under `folder`, by name. Hidden files and folders are not photos."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


@dataclass(frozen=True)
class Photo:
    path: Path
    image: Image.Image  # upright
    suffix: str  # for a file of the same kind

    @classmethod
    def open(cls, path: Path) -> "Photo":
        try:
            with (
                warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
                path.open("rb") as file,
            ):
                image = Image.open(file, formats=FORMATS)
                # A camera's JPEG or HEIC may hold previews and depth maps beside the photo.
                if getattr(image, "n_frames", 1) > 1 and image.format not in ("MPO", "HEIF"):
                    raise UsageError(f"{path} has several frames. Save each as its own file.")
                image.load()
                ImageOps.exif_transpose(image, in_place=True)
        except (Image.DecompressionBombWarning, Image.DecompressionBombError):
            raise UsageError(f"{path} is over {MOST_PIXELS // 10**6} MP. Scale it down.") from None
        except Image.UnidentifiedImageError:
            raise UsageError(f"{path} is not a JPEG, PNG, WebP, TIFF, BMP or HEIC photo.") from None
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            raise UsageError(f"{path} cannot be read: {error}") from None
        if image.mode in ("I", "F", "LAB"):
            raise UsageError(f"{path} holds 32-bit or Lab values. Save it as 8- or 16-bit RGB.")
        own = "." + str(image.format).lower().replace("mpo", "jpeg")
        return cls(path, image, path.suffix if path.suffix.lower() in SUFFIXES else own)

    @cached_property
    def pixels(self) -> Pixels:
        if self.image.mode.startswith("I;16"):  # Pillow's own conversion would clip
            grey = np.rint(np.asarray(self.image) / 257).astype(np.uint8)
            return np.repeat(grey[..., None], 3, 2)
        mode = "RGBA" if self.image.has_transparency_data else "RGB"
        return np.ascontiguousarray(np.array(self._for_screens().convert(mode))[..., :3])

    def _for_screens(self) -> Image.Image:
        profile = self.image.info.get("icc_profile")
        if self.image.mode != "CMYK" or not profile:
            return self.image
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, "CMYK", "RGB").apply(self.image)

    def save(self, restored: Pixels, path: Path) -> None:
        """Write `restored` with this photo's transparency, greyness, colour profile and EXIF."""
        kind = Image.registered_extensions()[path.suffix.lower()]
        exif = self.image.getexif()
        for tag in _TIFF_LAYOUT & exif.keys():
            del exif[tag]
        options = SAVE_OPTIONS.get(kind, {}) | ({"exif": exif.tobytes()} if exif else {})
        options |= {key: self.image.info[key] for key in ("dpi", "xmp") if self.image.info.get(key)}
        if self.image.mode != "CMYK" and self.image.info.get("icc_profile"):
            options["icc_profile"] = self.image.info["icc_profile"]
        image = self._like_original(restored, deep=kind in ("PNG", "TIFF"))
        if image.has_transparency_data and kind in ("JPEG", "BMP"):
            raise UsageError(f"{self.path} has transparency, which {kind} drops. Use --format png.")
        with replacing(path) as partial:
            try:
                image.save(partial, kind, **options)
            except ValueError as error:
                raise UsageError(f"{self.path} does not fit {kind}: {error}") from None

    def _like_original(self, restored: Pixels, *, deep: bool) -> Image.Image:
        image, mode = Image.fromarray(restored), self.image.mode
        if mode.startswith("I;16") and deep:  # add the correction, so that the low bits survive
            change = (restored.mean(2, dtype=np.float32) - self.pixels[..., 0]) * 257
            levels = np.rint(np.asarray(self.image) + change).clip(0, 65535)
            return Image.fromarray(levels.astype(np.uint16))
        if mode in ("1", "L", "LA") or mode.startswith("I;16"):
            image = image.convert("L")
        if self.image.has_transparency_data:
            image.putalpha(self.image.convert("RGBA").getchannel("A"))
        return image


def read_pixels(path: Path) -> Pixels:
    return Photo.open(path).pixels
