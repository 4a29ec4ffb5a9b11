"""The bundles' Kotlin on a desktop JVM, with stand-ins for Android and its models run in Python."""

import json
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from edge.core.pixels import Pixels
from edge.core.signature import Role
from edge.packaging.app_code import SOURCES
from edge.targets import TARGETS

KOTLIN = Path(__file__).with_name("kotlin")
ANDROID_JSON = Path("/usr/share/java/com.android.json.jar")  # from libandroid-json-java
HEAP_MB = 60  # for everything but the bitmaps
# Is given the file's role, its input, and whether it is on the GPU. None makes the runtime throw.
Models = Callable[[Role, Pixels, bool], Pixels | None]


def compile_kotlin(environment: Path, folder: Path) -> Path:
    """One program with the sample app and every runtime, whose entry points are renamed."""
    sources = folder / "sources"
    sources.mkdir()
    for name in ("tflite", "executorch", "onnx"):
        for file in Path(TARGETS[name].apps[0].sources[1]).rglob("*.kt"):
            (sources / f"{name}{file.name}").write_text(file.read_text().replace("openModel", name))
    packages = re.split(r"(?m)^(?=package)", (KOTLIN / "stand-ins.txt").read_text())
    for number, text in enumerate(packages):
        (sources / f"StandIn{number}.kt").write_text(text)
    variables = {"PATH": f"{environment}/bin:/usr/bin:/bin", "CONDA_PREFIX": str(environment)}
    variables["JAVA_OPTS"] = "-Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    files = [sources, KOTLIN / "Main.kt", *(SOURCES / "android").rglob("*.kt")]
    flags = ["-cp", str(ANDROID_JSON), "-include-runtime", "-d", str(folder / "app.jar")]
    subprocess.run(["kotlinc", *map(str, files), *flags], env=variables, check=True)
    return folder / "app.jar"


@contextmanager
def running(environment: Path, jar: Path) -> Iterator[subprocess.Popen[bytes]]:
    flags = [f"-Xmx{HEAP_MB}m", "-XX:MaxDirectMemorySize=1g", "-XX:+UseSerialGC"]
    call = [str(environment / "bin/java"), *flags, "-cp", f"{jar}:{ANDROID_JSON}", "MainKt"]
    with subprocess.Popen(call, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jvm:
        try:
            yield jvm
        finally:
            jvm.kill()


class KotlinRestorer:
    """A `Restorer` for the assets of a bundle's library module."""

    def __init__(
        self,
        jvm: subprocess.Popen[bytes],
        bundle: Path,
        models: Models,
        runtime: str = "tflite",
        threads: int = 4,
    ) -> None:
        assert jvm.stdin
        assert jvm.stdout
        self._to, self._from, self.models = jvm.stdin, jvm.stdout, models
        module = bundle / "app/android/restore"
        self.assets = module / "src/main/assets"
        manifest = json.loads((self.assets / "restore/manifest.json").read_text())
        self._files = {each["file"]: each for each in (manifest, *manifest["passes"])}
        declared = (module / "build.gradle.kts").read_text()
        self.opened = self.ask("open", runtime=runtime, threads=threads, dependencies=declared)

    def ask(self, what: str, **values: Any) -> dict[str, Any]:
        _send(self._to, json.dumps({"do": what, "assets": str(self.assets)} | values).encode())
        while "run" in (answer := json.loads(_receive(self._from))):
            file = self._files[answer["run"].rpartition("-")[2]]
            shape = file["input"]["height"], file["input"]["width"], 3
            given = np.frombuffer(_receive(self._from), np.uint8).reshape(shape)
            result = self.models(file["role"], given, answer["gpu"])
            _send(self._to, b"" if result is None else result.tobytes())
        return answer

    def restore(self, picture: Pixels, **options: Any) -> dict[str, Any]:
        """The answer's `picture` has an alpha channel if the given one has."""
        height, width, channels = picture.shape
        alpha = picture[..., 3] if channels == 4 else np.full((height, width), 255, np.uint8)
        path = self.assets / "picture"
        np.dstack([alpha, picture[..., :3]]).tofile(path)
        values = {"file": str(path), "width": width, "height": height, "alpha": channels == 4}
        answer = self.ask("restore", **values | options)
        if "error" not in answer:
            colours = np.fromfile(path, np.uint8).reshape(-1, answer["width"], 4)
            answer["picture"] = colours[..., [1, 2, 3, 0][:channels]]
        return answer


def _send(pipe: IO[bytes], content: bytes) -> None:
    pipe.write(len(content).to_bytes(4) + content)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    return pipe.read(int.from_bytes(pipe.read(4)))
