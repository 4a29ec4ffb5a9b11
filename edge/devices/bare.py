"""A .tflite, .onnx or .pte file with no manifest, as a model that can be timed and scored."""

import math
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edge.bundle.manifest import ModelFile, Picture, zoom_task
from edge.compress.teachers.source import BYTES, RANGES, UNIT, Range, Stated, range_named
from edge.core.console import quiet_loading, say
from edge.core.errors import UsageError
from edge.core.tiers import BARE
from edge.devices.bench import Job
from edge.devices.record import Model
from edge.targets.backend import Session
from edge.targets.bare import SUFFIXES, Interface, ScaleAndZero, reader

if TYPE_CHECKING:
    from edge.compress.teachers.pictures import ForeignModel

NEAR = 0.2  # of a range's width. Calibration seldom meets pure black and pure white


def is_bare(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def stated_for(paths: list[Path], range: str | None, bgr: bool) -> Stated:
    if (range or bgr) and not any(map(is_bare, paths)):
        raise UsageError("--range and --bgr describe a bare model file. A bundle needs neither.")
    return Stated(range_named(range), bgr)


@dataclass(frozen=True)
class BareFile:
    path: Path
    target: str
    interface: Interface
    restore: ForeignModel
    source: str

    @property
    def scale(self) -> int:
        return self.restore.convention.scale

    def size(self, wanted: tuple[int, int] | None) -> tuple[int, int]:
        """The width and height nearest to those wanted that it takes. None asks for its bound."""
        restore, step = self.restore, self.restore.multiple
        bounds = _sides(self.interface.largest, restore)[::-1]

        def side(fixed: int | None, asked: int, bound: int | None) -> int:
            free = max(asked + -asked % step, restore.smallest)
            return fixed or min(free, bound or free)

        asked = wanted or (bounds[0] or 0, bounds[1] or 0)
        fixed = _sides(self.interface.shape, restore)[::-1]
        width, height = map(side, fixed, asked, bounds, strict=True)
        return width, height

    def described(self, size: tuple[int, int], accelerator: str) -> Model:
        """Its tiling is unknown, so it is given the benefit of tiles that do not overlap."""
        return Model(
            **ModelFile.of(self.path).fields(),
            implied_task=zoom_task(self.scale) or self.path.name,
            name=self.path.name,
            tier=BARE,
            target=self.target,
            accelerator=accelerator,
            width=size[0],
            height=size[1],
            overlap=0,
            alignment=1,
            scale=self.scale if self.scale > 1 else None,
        )

    def job(self, size: tuple[int, int], accelerator: str, threads: int, folder: Path) -> Job:
        """`folder` is for a copy whose size is fixed."""
        if (batch := self.interface.shape[0] or 1) > 1 and not self.interface.largest:
            raise UsageError(f"It takes {batch} pictures at once. Export it for one.")
        way, (width, height) = self.restore.convention, size
        axes = (height, width, way.colours) if way.channels_last else (way.colours, height, width)
        copy = folder / f"model{self.path.suffix.lower()}"
        with quiet_loading():
            file = reader(self.target).with_shape(self.path, (1, *axes), copy)
        if file != copy:  # under a name that needs no quoting, and cannot pass for a flag
            copy.write_bytes(file.read_bytes())
        interface = replace(self.interface, shape=(1, *axes))
        picture = Picture.of("float32" if "float" in interface.dtype else "uint8", width, height)
        return Job(copy, self.target, accelerator, picture, threads, interface)


def open_bare(path: Path, stated: Stated, threads: int = 1) -> BareFile:
    """Finds its layout, sizes, scale and range, and says what it found."""
    if not path.is_file():
        raise UsageError(f"{path} does not exist.")
    target = SUFFIXES[path.suffix.lower()]
    with quiet_loading():
        files = reader(target)
        try:
            inputs = files.interfaces(path)
            session = files.load(path, inputs[0], threads)
        except Exception as error:  # the runtimes' errors have no common base
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            raise UsageError(
                f"{path} is cut short, or is not a {path.suffix} file that this host can load: "
                f"{reason}"
            ) from None
        if len(inputs) > 1:
            raise UsageError(f"{path} takes {len(inputs)} inputs. A model takes one picture.")
        restore = _within_bounds(_probed(str(path), session, inputs[0], stated), inputs[0])
    file = BareFile(path, target, inputs[0], restore, session.source)
    say(f"{path}: {_summary(file)}.")
    return file


def _probed(name: str, session: Session, interface: Interface, stated: Stated) -> ForeignModel:
    from edge.compress.teachers.probing import model_of  # needs torch

    def trying(levels: Range | None) -> ForeignModel:
        run = _on_real_values(session, interface, levels or UNIT)
        dtype = "float32" if interface.dtype in ("uint8", "int8", "int16") else interface.dtype
        return model_of(name, run, list(interface.shape), dtype, stated._replace(range=levels))

    if stated.range or interface.dtype not in ("uint8", "int8"):
        return trying(stated.range)
    if interface.input_qparams:
        return trying(_range_of(interface.input_qparams, interface.dtype))
    # Plain levels go in, and a float output may be of either range.
    in_levels = trying(BYTES)
    if in_levels.fault and not (in_unit := trying(UNIT)).fault:
        return in_unit
    return in_levels


def _range_of(qparams: ScaleAndZero, dtype: str) -> Range:
    """An 8-bit input spans its pictures' range, or nearly."""
    limits, (scale, zero_point) = np.iinfo(dtype), qparams
    span = Range(*((end - zero_point) * scale for end in (limits.min, limits.max)))
    near = (
        each for each in RANGES.values() if math.dist(each, span) < NEAR * (each.white - each.black)
    )
    return next(near, span)


def _on_real_values(
    session: Session, interface: Interface, levels: Range
) -> Callable[[NDArray[Any]], list[NDArray[Any]]]:
    def spanning(dtype: np.dtype[Any]) -> tuple[float, float]:
        """For integers that declare no quantization."""
        limits = np.iinfo(dtype)
        scale = (levels.white - levels.black) / (limits.max - limits.min)
        return scale, limits.min - levels.black / scale

    def real(number: int, output: NDArray[Any]) -> NDArray[Any]:
        if output.dtype.kind not in "iu":
            return output
        declared = dict(enumerate(interface.output_qparams)).get(number)
        scale, zero_point = declared or spanning(output.dtype)
        return (output.astype(np.float32) - zero_point) * scale

    def run(given: NDArray[Any]) -> list[NDArray[Any]]:
        if (dtype := np.dtype(interface.dtype)).kind in "iu":
            scale, zero_point = interface.input_qparams or spanning(dtype)
            given = np.rint(given / scale + zero_point).clip(
                np.iinfo(dtype).min, np.iinfo(dtype).max
            )
        outputs = session.run([np.ascontiguousarray(given, dtype)])
        return [real(number, output) for number, output in enumerate(outputs)]

    return run


def _sides(
    shape: tuple[int | None, ...] | None, restore: ForeignModel
) -> tuple[int | None, int | None]:
    """The height and the width."""
    first = 1 if restore.convention.channels_last else 2
    return (shape[first], shape[first + 1]) if shape else (None, None)


def _within_bounds(restore: ForeignModel, interface: Interface) -> ForeignModel:
    """A bound under the usual tile becomes the tile."""
    from edge.compress.teachers.pictures import TILE

    height, width = (
        bound if bound and bound < TILE else None for bound in _sides(interface.largest, restore)
    )
    return replace(restore, height=restore.height or height, width=restore.width or width)


def _summary(file: BareFile) -> str:
    way, (height, width) = file.restore.convention, _sides(file.interface.shape, file.restore)
    colours = "grey" if way.colours == 1 else "BGR" if way.bgr else "RGB"
    is_quantized = file.interface.input_qparams or "float" in file.interface.dtype
    facts = [
        f"{file.interface.dtype} {colours}",
        f"from {way.black:g} to {way.white:g}" if is_quantized else "",
        "channels last" if way.channels_last else "channels first",
        f"{width}x{height}" if width and height else "of free size",
        f"enlarges {way.scale} times" if way.scale > 1 else "",
    ]
    return ", ".join(filter(None, facts))
