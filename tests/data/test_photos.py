import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageCms

from edge.data.photos import Photo
from edge.errors import UsageError
from edge.quality import psnr

PIXELS = skimage.data.coffee()[100:148, 200:264]
ORIENTATION, MAKE = 274, 271


def round_trip(path):
    photo, saved = Photo.open(path), path.with_stem("saved")
    photo.save(photo.pixels, saved)
    return Image.open(saved)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic"])
def test_orientation_is_applied_once_and_metadata_survives(suffix, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[ORIENTATION], exif[MAKE] = 6, "Camera"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(PIXELS).save(path, exif=exif.tobytes(), icc_profile=profile)
    saved = round_trip(path)
    assert psnr(np.array(saved), np.rot90(PIXELS, -1)) > 27
    assert saved.getexif().get(ORIENTATION, 1) == 1
    assert (saved.getexif()[MAKE], saved.info["icc_profile"]) == ("Camera", profile)


@pytest.mark.parametrize(
    ("mode", "wanted"), [("L", "L"), ("LA", "LA"), ("RGBA", "RGBA"), ("P", "RGB"), ("CMYK", "RGB")]
)
def test_each_mode_keeps_its_picture(mode, wanted, tmp_path):
    original = Image.fromarray(np.dstack([PIXELS, PIXELS[..., 1]]) if "A" in mode else PIXELS)
    original.convert(mode).save(tmp_path / "a.tif")
    saved = round_trip(tmp_path / "a.tif")
    assert saved.mode == wanted
    np.testing.assert_array_equal(saved, original.convert(mode).convert(wanted))


def test_16_bit_grey_keeps_its_low_bits(tmp_path):
    levels = np.arange(0, 60000, 25, dtype=np.uint16).reshape(40, 60)
    Image.fromarray(levels).save(tmp_path / "a.png")
    photo = Photo.open(tmp_path / "a.png")
    photo.save(photo.pixels + 1, tmp_path / "b.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "b.png"), levels + 257)


def test_transparency_is_not_dropped_silently(tmp_path):
    Image.new("RGBA", (4, 4)).save(tmp_path / "a.png")
    photo = Photo.open(tmp_path / "a.png")
    with pytest.raises(UsageError, match="transparency"):
        photo.save(photo.pixels, tmp_path / "b.jpg")


def test_unusable_files_are_named(tmp_path, monkeypatch):
    image, path = Image.fromarray(PIXELS), tmp_path / "a.tif"
    image.save(path, save_all=True, append_images=[image])
    with pytest.raises(UsageError, match="several frames"):
        Photo.open(path)
    image.save(path, "JPEG")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(UsageError, match=r"a\.tif cannot be read"):
        Photo.open(path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 3000)
    with pytest.raises(UsageError, match="Scale it down"):
        Photo.open(path)
