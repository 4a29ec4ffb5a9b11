"""A bundle's `report.html`: one file that loads nothing."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from edge.bundle.manifest import Manifest
from edge.data.photos import Pixels
from edge.quality import Pair, psnr

SHOWN, SHOWN_SIDE = 3, 512


def bundle_page(manifest: Manifest, pairs: list[Pair], outputs: list[Pixels]) -> str:
    examples = [
        {
            "kind": pair.kind,
            "pictures": [
                ("Before", _embedded(pair.input), psnr(pair.input, pair.target)),
                ("After", _embedded(output), psnr(output, pair.target)),
                ("Clean", _embedded(pair.target), None),
            ],
        }
        for pair, output in zip(pairs[:SHOWN], outputs, strict=False)
    ]
    pages = Environment(
        loader=PackageLoader("edge.reporting"), autoescape=True, undefined=StrictUndefined
    )
    return pages.get_template("bundle.html").render(manifest=manifest, examples=examples)


def _embedded(picture: Pixels) -> str:
    file = io.BytesIO()
    Image.fromarray(picture[:SHOWN_SIDE, :SHOWN_SIDE]).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
