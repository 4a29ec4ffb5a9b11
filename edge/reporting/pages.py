"""Filling in templates, for pages that load nothing."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from edge.core.pixels import Pixels, centre

SHOWN_SIDE = 384
_PAGES = Environment(
    loader=PackageLoader("edge.reporting"), autoescape=True, undefined=StrictUndefined
)


def render(template: str, **values: Any) -> str:
    return _PAGES.get_template(template).render(values)


def shown_png(picture: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(centre(picture, SHOWN_SIDE)).save(file, "PNG")
    return file.getvalue()


def embedded(picture: Pixels) -> str:
    return address(shown_png(picture))


def address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
