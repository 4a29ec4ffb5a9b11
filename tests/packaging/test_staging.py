import errno
import json
import os
import shutil
import subprocess
import sys
from copy import replace

import pytest

from edge.bundle.manifest import Manifest
from edge.core.errors import UsageError
from edge.packaging.staging import check_destination, hashes_in, staged
from tests.support import STORED_BUNDLE


def write(bundle, text, names=("report.html", "README.md", "app/Tiler.kt")):
    """As a build does."""
    check_destination(bundle)
    with staged(bundle) as folder:
        shutil.copy(STORED_BUNDLE / "model.onnx", folder)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        manifest = Manifest.read(STORED_BUNDLE)
        replace(manifest, files=hashes_in(folder, manifest)).write(folder)


def held(bundle):
    files = filter(os.path.isfile, bundle.rglob("*"))
    return {path.relative_to(bundle).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def bundle(tmp_path):
    write(tmp_path / "onnx", "first")
    return tmp_path / "onnx"


def interrupt(bundle):
    def half():
        with staged(bundle) as folder:
            (folder / "report.html").write_text("second")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        half()


def in_a_process(bundle, line):
    script = f"""import os, resource, sys, pathlib, edge.packaging.staging as s
with s.staged(pathlib.Path(sys.argv[1])) as folder:
    {line}"""
    return subprocess.run([sys.executable, "-c", script, bundle], capture_output=True, text=True)


def test_an_interrupted_build_leaves_the_earlier_bundle(bundle):
    before = held(bundle)
    interrupt(bundle)
    assert held(bundle) == before
    assert [path for path in bundle.parent.iterdir() if path.is_dir()] == [bundle]


def test_a_killed_build_leaves_the_earlier_bundle(bundle):
    before = held(bundle)
    assert in_a_process(bundle, "(folder / 'half').touch(); os._exit(9)").returncode == 9
    assert held(bundle) == before
    with staged(bundle) as folder:
        assert not any(folder.iterdir())


def test_a_bundle_that_does_not_fit_is_named(bundle):
    line = "resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)); (folder / 'a').write_text('a' * 99)"
    assert f"{os.strerror(errno.EFBIG)}: '{bundle}'" in in_a_process(bundle, line).stderr


def test_a_bundle_left_between_the_renames_comes_back(bundle):
    before = held(bundle)
    bundle.rename(bundle.with_name(".onnx.old"))
    interrupt(bundle)
    assert held(bundle) == before


def test_a_rebuild_drops_what_it_no_longer_makes_and_keeps_what_was_added(bundle):
    (bundle / "app/Mine.kt").write_text("mine")
    write(bundle, "second", ["report.html"])
    files = held(bundle)
    assert files.keys() == {"manifest.json", "model.onnx", "report.html", "app/Mine.kt"}
    assert (files["report.html"], files["app/Mine.kt"]) == (b"second", b"mine")


@pytest.mark.parametrize("name", ["model.onnx", "manifest.json", "report.html", "app/Tiler.kt"])
def test_every_edit_survives_every_rebuild(name, bundle):
    edits = set()
    for number in (1, 2):
        edit = (bundle / name).read_bytes() + b"\n" * number
        (bundle / name).write_bytes(edit)
        edits.add(edit)
        write(bundle, f"build {number}")
    write(bundle, "last")
    kept = {key: content for key, content in held(bundle).items() if ".yours" in key}
    assert kept.keys() == {f"{name}.yours", f"{name}.yours.yours"}
    assert set(kept.values()) == edits
    assert Manifest.read(bundle).model_file(bundle) == bundle / "model.onnx"


@pytest.mark.parametrize("manifest", [None, "{", "[]", json.dumps({"name": "My app", "format": 3})])
def test_a_folder_of_the_users_own_is_not_replaced(manifest, tmp_path):
    (tmp_path / "model.onnx").write_text("mine")
    if manifest:
        (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(UsageError, match="not a bundle"):
        check_destination(tmp_path)


@pytest.mark.parametrize("exists", [True, False], ids=["a folder", "nothing yet"])
def test_a_linked_bundle_folder_stays_a_link_through_builds(exists, tmp_path):
    link, real = tmp_path / "onnx", tmp_path / "app/assets"
    link.symlink_to(real)
    if exists:
        real.mkdir(parents=True)
    for text in ("first", "second", "third"):
        write(link, text)
        assert link.is_symlink()
        assert (real / "report.html").read_text() == text
    assert not list(tmp_path.rglob("*.yours"))
