"""The Gradle project's files. Gradle itself, and the runtimes' AARs, cannot be had in CI."""

import re
import subprocess
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from edge.packaging.app_code import write_project
from edge.targets import TARGETS
from tests.support import tool

NAME = "{http://schemas.android.com/apk/res/android}name"
MARKER = "{http://schemas.android.com/tools}node"
FRAMEWORK = Path("/usr/share/android-framework-res/framework-res.apk")
# What each runtime's own manifest merges into an app, and the package that its JNI looks up.
RUNTIMES = {
    "tflite": ({"FOREGROUND_SERVICE", "FOREGROUND_SERVICE_DATA_SYNC"}, "com.google.ai.edge.litert"),
    "onnx": ({"INTERNET", "ACCESS_NETWORK_STATE", "TelemetryInitializer"}, "ai.onnxruntime"),
    "executorch": (set(), "org.pytorch.executorch"),
}


def project(folder, target, accelerator="cpu"):
    values = {"manifest": SimpleNamespace(accelerator=accelerator), "runtime_version": "1.2.3"}
    return write_project(TARGETS[target].apps[0], folder, values)


@pytest.mark.parametrize("target", RUNTIMES)
def test_the_module_adds_no_permission_and_survives_r8(target, tmp_path):
    steps, (merged, package) = project(tmp_path, target), RUNTIMES[target]
    named = ElementTree.parse(tmp_path / "restore/src/main/AndroidManifest.xml").iterfind(
        f".//*[@{NAME}]"
    )
    markers = {each.get(NAME).rpartition(".")[2]: each.get(MARKER) for each in named}
    assert markers == dict.fromkeys(merged, "remove")
    assert all(name in steps for name in merged if name.isupper())
    script = (tmp_path / "restore/build.gradle.kts").read_text()
    (rules,) = re.findall(r'consumerProguardFiles\("(.+)"\)', script)
    assert f"-keep class {package}.** {{ *; }}" in (tmp_path / "restore" / rules).read_text()
    assert f"import {package}." in next(tmp_path.rglob("Runtime.kt")).read_text()
    assert len(re.findall(r'implementation\("[\w.]+:[\w-]+:1\.2\.3"\)', script)) == 1
    assert not list(tmp_path.rglob("*.jinja"))


def test_a_gpu_bundle_declares_the_accelerator_and_leaves_play_out(tmp_path):
    project(tmp_path, "tflite", "gpu")
    script = (tmp_path / "restore/build.gradle.kts").read_text()
    excluding = re.findall(
        r':([\w-]+):1\.2\.3"\) { exclude\(group = "com.google.android.play"', script
    )
    assert excluding == ["litert", "litert-gpu"]


@pytest.mark.parametrize("accelerator", ["cpu", "npu", "npu16"])
def test_only_an_npu_bundle_brings_what_the_npu_needs(accelerator, tmp_path):
    steps, on_npu = project(tmp_path, "onnx", accelerator), accelerator != "cpu"
    script = (tmp_path / "restore/build.gradle.kts").read_text()
    artifacts = re.findall(r'"com\.qualcomm\.qti:([\w-]+):', script)
    assert artifacts == ["onnxruntime-android-qnn", "qnn-runtime"] * on_npu
    declared = ElementTree.parse(tmp_path / "restore/src/main/AndroidManifest.xml")
    libraries = [each.get(NAME) for each in declared.iterfind("application/uses-native-library")]
    assert libraries == ["libcdsprpc.so"] * on_npu
    for text in (steps, (tmp_path / "sample/build.gradle.kts").read_text()):
        assert ("jniLibs.useLegacyPackaging = true" in text) == on_npu


@pytest.mark.parametrize("target", RUNTIMES)
def test_the_project_meets_the_needs_that_the_runtimes_leave_unsaid(target, tmp_path):
    steps = project(tmp_path, target)
    root, settings, sample = (
        (tmp_path / name).read_text()
        for name in ("build.gradle.kts", "settings.gradle.kts", "sample/build.gradle.kts")
    )
    (kotlin,) = re.findall(r"kotlin-gradle-plugin:(\d+)\.(\d+)", root)
    assert tuple(map(int, kotlin)) >= (2, 3)  # LiteRT's metadata is of that version
    assert re.search(r"dependencyResolutionManagement {\s*repositories {[^}]*google\(\)", settings)
    (abis,) = re.findall(r"abiFilters \+= listOf\((.+?)\)", sample)
    assert set(re.findall(r'"(.+?)"', abis)) == {"arm64-v8a", "x86_64"}  # all that ExecuTorch has
    # An app that copies only the library module must be told.
    own = {"tflite": ["Kotlin 2.3"], "executorch": ["arm64-v8a", "abiFilters"], "onnx": []}
    assert [need for need in ["google()", *own[target]] if need not in steps] == []


@pytest.mark.slow
@pytest.mark.parametrize("target", RUNTIMES)
def test_androids_own_packager_accepts_the_manifests_and_resources(target, tmp_path):
    project(tmp_path, target)
    aapt, resources = tool("aapt2"), tmp_path / "resources.zip"
    subprocess.run(
        [aapt, "compile", "--dir", tmp_path / "sample/src/main/res", "-o", resources], check=True
    )
    for module in ("restore", "sample"):
        path = tmp_path / module / "src/main/AndroidManifest.xml"
        # Gradle fills these two in.
        text = path.read_text().replace("<manifest ", '<manifest package="edge.test" ')
        path.write_text(text.replace("${applicationId}", "edge.test"))
        call = [
            aapt,
            "link",
            "-I",
            FRAMEWORK,
            "--manifest",
            path,
            "-o",
            tmp_path / "a.apk",
            resources,
        ]
        subprocess.run(call, check=True)
