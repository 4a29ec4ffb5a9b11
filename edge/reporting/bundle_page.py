"""A bundle's `report.html`: one file that loads nothing."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from edge.bundle.manifest import Manifest
from edge.data.photos import Pixels
from edge.quality import Pair, psnr
from edge.reporting import plots
from edge.training.offsets import Offsets

SHOWN, SHOWN_SIDE = 3, 512


def bundle_page(
    manifest: Manifest, pairs: list[Pair], outputs: list[Pixels], offsets: list[Offsets]
) -> str:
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
    trained = [stage for stage in manifest.stages if stage.losses]
    return pages.get_template("bundle.html").render(
        manifest=manifest,
        examples=examples,
        offsets=offsets,
        loss_plot=trained and _address(plots.loss_curves(trained)),
        offset_plot=offsets and _address(plots.offset_maps(offsets)),
        spectrum_plot=pairs and _address(plots.error_spectra(pairs, outputs)),
    )


def _embedded(picture: Pixels) -> str:
    file = io.BytesIO()
    Image.fromarray(picture[:SHOWN_SIDE, :SHOWN_SIDE]).save(file, "PNG")
    return _address(file.getvalue())


def _address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
