"""coremltools' own device code and benchmarker, with stand-ins for Xcode's tools and the phone."""

import gc
import json
import os
import shutil
import signal
from copy import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from coremltools.models.ml_program.experimental import perf_utils, remote_device

from edge.bundle.manifest import Manifest
from edge.core.errors import UsageError
from edge.devices import Connection, apple, open_device
from edge.devices.xcode import imported
from edge.profile import profile
from edge.targets import TARGETS
from edge.targets.coreml.run import evaluating

TEAM = "ABCDE12345"


class MLNeuralEngineComputeDevice:
    pass


def listed(name, tunnel="disconnected", transport="wired", kind="iPhone"):
    return {
        "identifier": f"id-{name}",
        "deviceProperties": {"name": name, "osVersionNumber": "18.1"},
        "hardwareProperties": {
            "deviceType": kind,
            "udid": f"udid-{name}",
            "marketingName": "iPhone 16",
        },
        "connectionProperties": {"tunnelState": tunnel, "transportType": transport},
    }


@pytest.fixture
def mac(tmp_path, monkeypatch):
    """With one idle phone on a cable, among other devices. devicectl is not on the PATH."""
    folder = tmp_path / "mac"
    for name in ("bin/xcrun", "bin/xcodebuild", "Xcode/devicectl"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(__file__).with_name("stand_in") / "xcode.sh", folder / name)
    (folder / "ModelRunner.xcworkspace").mkdir()  # which only the macOS wheel has
    devices = [
        listed("SECRET"),
        listed("upstairs", transport="localNetwork"),
        listed("sold", tunnel="unavailable"),
        listed("tablet", kind="iPad"),
    ]
    (folder / "devices.json").write_text(json.dumps({"result": {"devices": devices}}))
    monkeypatch.setenv("MAC", str(folder))
    monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
    monkeypatch.setattr(apple, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(remote_device._DeviceCtl, "_validation_done", False)
    monkeypatch.setattr(remote_device._ModelRunnerAppBuilder, "_get_project_path", lambda: folder)
    return folder


def iphone(serial=None, team=TEAM):
    return open_device("ios", Connection(serial, [], team))


def test_an_idle_phone_is_woken_and_its_runner_is_the_teams_own_and_is_stopped(mac):
    phone = iphone()
    assert phone.facts.label == "iPhone 16 (iOS 18.1)"
    session = phone._prepared.session
    calls = (mac / "calls").read_text()
    assert "device info details --device id-SECRET" in calls
    assert f"PRODUCT_BUNDLE_IDENTIFIER=edge.restore.runner.{TEAM}" in calls
    assert session.is_alive()
    del phone
    gc.collect()
    assert session._process.returncode == -signal.SIGTERM
    assert not session.working_directory.parent.exists()


def test_what_stands_in_the_way_is_named(mac):
    with pytest.raises(UsageError, match="ten capitals and digits"):
        iphone(team="My Team")
    with pytest.raises(UsageError, match=r"--serial: SECRET \(udid-SECRET\), upstairs \S+$"):
        iphone("sold")
    (mac / "unsigned").touch()
    with pytest.raises(UsageError, match=r"status 65\n.*error: No Account for Team$"):
        _ = iphone("upstairs")._prepared
    (mac / "devices.json").write_text('{"result": {"devices": []}}')
    with pytest.raises(UsageError, match="No iPhone is connected"):
        iphone()


@pytest.mark.slow
def test_each_file_is_timed_and_held_to_the_evaluator(mac, shipped_bundle, tmp_path, monkeypatch):
    class OnPhone:
        load_duration_in_nano_seconds, last_predict_duration_in_nano_seconds = 9e7, 4e6

        def __init__(self, path):
            self.session = evaluating(path)

        async def predict(self, inputs, state=None):
            with (tmp_path / "cable").open("wb") as cable:
                remote_device._TensorDescriptor.from_array(inputs["picture"], cable)
            if not self.computes:
                return {}
            (result,) = self.session.run([inputs["picture"]])
            is_detector = result.shape[2:] == (8, 8)
            return {"restored": (result + 128 * is_detector) % 256}

        async def unload(self):
            pass

        def make_state_if_needed(self):
            self.computes = False

    async def load(model, device):
        assert (device.session.is_alive(), model.compute_unit.name) == (True, "ALL")
        model.save(str(tmp_path / "sent.mlpackage"))
        return OnPhone(tmp_path / "sent.mlpackage")

    async def operations(self, *arguments):
        self._loaded_model.computes = True
        usage = SimpleNamespace(preferred_compute_device=MLNeuralEngineComputeDevice())
        times = self.Measurement.from_samples([1.5])
        return [
            self.OperationExecutionInfo(SimpleNamespace(type=kind), None, used, times)
            for kind, used in (("conv", usage), ("conv", usage), ("const", None))
        ]

    bundle = shipped_bundle("mid", "coreml")
    monkeypatch.setattr(perf_utils.MLModelBenchmarker, "_create_loaded_model", load)
    monkeypatch.setattr(perf_utils.MLModelBenchmarker, "benchmark_operation_execution", operations)
    monkeypatch.setattr(TARGETS["coreml"], "load", lambda *_: pytest.fail("asked the Mac"))
    outcome = profile([bundle], device="ios", team=TEAM, out=tmp_path)
    assert not outcome.problems
    ((path, record),) = outcome.records.items()
    assert (record.timing.load_ms, record.timing.median_ms) == (90, 4)
    assert record.agreement.error < 0.02
    assert (record.detail.ops[0].ms, record.detail.units) == (3, {"NPU": 1})
    assert (record.detail.ops_estimated, record.detail.peak_memory_mb) == (True, None)
    verdicts = {each.role: each.agreement.error < each.agreement.limit for each in record.passes}
    assert verdicts == {"overview": True, "detector": False}
    assert (mac / "calls").read_text().count("xcodebuild") == 1
    assert "SECRET" not in path.read_text()


def xcode_report(folder, units=2, other=None):
    def op(name, unit, weight):
        usage = {"preferred": {"deviceType": {unit: {}}}}
        return {"operatorName": name, "cost": {"weight": weight}, "deviceUsage": usage}

    ops = [
        {"operatorName": "const"},
        op("ios17.conv", "neuralEngine", 0.75),
        op("cast", "cpu", 0.25),
    ]
    program = {"_0": {"functions": {"main": {"block": {"operations": ops}}}}}
    ends = {
        f"{side}Schema": [{"name": name, "width": "8" if side == other else "256"}]
        for side, name in (("input", "picture"), ("output", "restored"))
    }
    content = {
        "jsonVersion": 1,
        "computeUnit": units,
        "deviceInfo": {
            "modelName": "iPhone 16 Pro",
            "osNameAndVersionWithoutBuildNumber": "iOS 26.5",
            "deviceType": {"iPhone": {}},
            "serialNumber": "SECRET",
            "displayName": "SECRET's iPhone",
        },
        "modelMetadata": {
            "modelUrl": "file:///Users/SECRET/model.mlpackage",
            "rawMetadata": json.dumps([ends]),
        },
        "deviceResults": {
            "load": {"samples": [2, 0.02, 0.02]},
            "predict": {"samples": [0.02, 0.008, 0.008, 0.008]},
            "modelStructure": {"program": program},
        },
    }
    (folder / "a.mlperf").mkdir(exist_ok=True)
    (folder / "a.mlperf/report.json").write_text(json.dumps(content))
    return folder / "a.mlperf"


def test_an_xcode_report_is_imported_without_its_owner(shipped_bundle, tmp_path):
    bundle = shipped_bundle("mid", "coreml")
    outcome = profile(bundle, xcode_report=xcode_report(tmp_path), out=tmp_path)
    ((path, record),) = outcome.records.items()
    assert record.device.label == "iPhone 16 Pro (iOS 26.5)"
    assert (record.timing.load_ms, record.timing.first_ms, record.timing.median_ms) == (2000, 20, 8)
    assert [(op.op, op.ms) for op in record.detail.ops] == [("conv", 6), ("cast", 2)]
    assert (record.ran_on, record.fallback) == (None, None)
    assert "SECRET" not in path.read_text()
    for side in ("input", "output"):
        with pytest.raises(UsageError, match=f"another {side}"):
            profile(bundle, xcode_report=xcode_report(tmp_path, other=side), out=tmp_path)
    with pytest.raises(UsageError, match="not an Xcode performance report"):
        profile(bundle, xcode_report=path, out=tmp_path)


def test_a_report_on_other_compute_units_than_the_apps_says_so(shipped_bundle, tmp_path):
    manifest = Manifest.read(shipped_bundle("mid", "coreml"))
    manifest = replace(manifest, accelerator="npu")
    right, wrong = (imported(xcode_report(tmp_path, units), manifest) for units in (3, 0))
    assert (right.ran_on, right.fallback, right.fallbacks) == ("npu", None, {"CPU": 0.5})
    assert wrong.ran_on == "cpu"
    assert "CPU_ONLY, and the app uses CPU_AND_NE" in wrong.fallback
