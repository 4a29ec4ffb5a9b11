"""What a runtime must offer. Its heavy parts are imported only when they are asked for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from edge.core.errors import UsageError
from edge.core.pixels import Pixels
from edge.targets.inspection import Arrays, Inspection, Op, OpTimes

if TYPE_CHECKING:
    from torch import Tensor, nn

    from edge.nets.network import Network
    from edge.nets.quantization import WeightStorage
    from edge.targets.runner import Runner


@dataclass(frozen=True)
class ExportConfig:
    """The variant of a file for one accelerator."""

    lowering: Literal["grid_sample", "row_gather", "gather_free"]
    activations: Literal["int8", "int16", "float"]
    picture: Literal["uint8", "float32", "image"]
    delegate: str | None = None  # where every convolution of an int8 file must run
    on_gpu: bool = False  # also run by the runtime's GPU accelerator, where the host has one
    on_npu: bool = False  # also compiled for an NPU and emulated, where the host has the tools
    forbids_fp32: bool = False
    compute_units: str = "ALL"  # that Core ML may use, in the checks as in the app

    @property
    def is_fp16(self) -> bool:
        """Whether its floats are computed in fp16, as on GPUs and NPUs, and by Core ML."""
        return self.on_gpu or self.on_npu or self.picture == "image"

    @property
    def has_coordinates(self) -> bool:
        return self.lowering != "gather_free"


class Exporter(Protocol):
    def weight_storage(self, config: ExportConfig) -> WeightStorage:
        """How its converter wants int8 weights."""

    def export_pictures(
        self, net: Network, height: int, width: int, config: ExportConfig, path: Path
    ) -> None:
        """The file that a bundle holds."""

    def export_tensors(
        self,
        module: nn.Module,
        examples: tuple[Tensor, ...],
        config: ExportConfig,
        path: Path,
        /,
    ) -> None:
        """Any module through the same converter, for checks of single layers."""


@dataclass(frozen=True)
class Session:
    """A loaded file. It serves one thread at a time."""

    run: Callable[[Arrays], Arrays]
    source: str  # how its figures were obtained, in the manifest's words


class Emulated(NamedTuple):
    placed: list[Op]  # as the NPU's compiler was given them
    partitions: int
    outputs: list[Pixels]


class Emulator(Protocol):
    """One generation of an NPU, in its maker's compiler and emulator."""

    @property
    def name(self) -> str: ...

    def run(self, path: Path, pictures: Sequence[Pixels]) -> Emulated:
        """Raises `CheckFailed`, with their names, if any ops would fall back to the CPU."""


class AppCode(NamedTuple):
    """The project for one platform in a bundle's `app/`."""

    folder: str  # its name in `app/`
    sources: tuple[str | Path, ...]  # laid over each other; a name is one in edge/packaging/app
    resources: str  # where in it the models, their manifest and the self-test go
    picture_suffix: str = ".png"  # of the self-test

    @classmethod
    def android(cls, runtime: Path) -> AppCode:
        """`runtime` holds what differs between runtimes: Runtime.kt and the dependencies."""
        return cls("android", ("android", runtime), "restore/src/main/assets/restore")


class Backend(Protocol):
    name: str
    file_name: str
    libraries: Mapping[str, str]  # module -> distribution; the runtime first, then what exports
    configs: Mapping[str, ExportConfig]  # by accelerator
    apps: tuple[AppCode, ...] = ()
    sessions_run_in_parallel: bool = False  # so that each thread may have tiles of its own

    def exporter(self) -> Exporter: ...

    def load(self, path: Path, threads: int = 1) -> Session: ...

    def inspect(self, path: Path) -> Inspection: ...

    def android_runners(self) -> tuple[type[Runner], ...]:
        """The programs that can time its files on a phone. A file is the first that it matches."""
        return ()

    def preload(self) -> None:
        """Imports the runtime, so that its own time and memory are not counted as a model's."""
        import_module(f"{type(self).__module__}.run")

    def load_reference(self, path: Path) -> Session:
        """What a device's picture is held to."""
        return self.load(path)

    def load_on_gpu(self, path: Path) -> Session | None:
        """With no fallback to the CPU. None where this host has no GPU for it."""
        return None

    def emulators(self, config: ExportConfig) -> Sequence[Emulator]:
        """Those of the variant's NPU that this host has."""
        return ()

    def tools(self, config: ExportConfig) -> list[str]:
        """The distributions that make and check the variant's files on this host."""
        return list(self.libraries.values())

    def time_ops(self, path: Path, threads: int, arrays: Arrays) -> OpTimes | None:
        """None where the runtime does not say."""
        return None

    @property
    def runtime(self) -> str:
        """The distribution that runs its files."""
        return next(iter(self.libraries.values()))

    @property
    def missing(self) -> str | None:
        return self._advice(self.libraries)

    def require_runtime(self) -> None:
        if advice := self._advice(list(self.libraries)[:1]):
            raise UsageError(advice)

    def _advice(self, modules: Iterable[str]) -> str | None:
        absent = " ".join(self.libraries[each] for each in modules if find_spec(each) is None)
        return f"The {self.name} target needs: pip install {absent}" if absent else None
