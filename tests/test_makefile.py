"""Which Python `make` takes. A real one runs its checks, under other version numbers."""

import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.specifiers import SpecifierSet

from tests.support import ROOT, tool

# Like venv, it leaves an existing bin/python alone unless it is told to clear.
PYTHON = """#!{real} -S
import pathlib, shutil, sys
sys.version_info = (3, {minor}, 0)
if sys.argv[1] == "-c":
    exec(sys.argv[2])
folder = pathlib.Path(sys.argv[-1])
if "--clear" in sys.argv:
    shutil.rmtree(folder, ignore_errors=True)
if not folder.exists():
    (folder / "bin").mkdir(parents=True)
    shutil.copy(__file__, folder / "bin/python")
    (folder / "bin/pip").symlink_to("{true}")
"""


@pytest.fixture
def project(tmp_path):
    for name in ("Makefile", "pyproject.toml", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    for name in ("touch", "echo", "cat"):
        (tmp_path / "bin" / name).symlink_to(tool(name))
    return tmp_path


def install(project, name, minor):
    path = project / "bin" / name
    path.write_text(PYTHON.format(real=sys.executable, minor=minor, true=tool("true")))
    path.chmod(0o755)
    return path


def make(project):
    call, variables = [tool("make"), ".venv/ready"], {"PATH": str(project / "bin")}
    return subprocess.run(call, cwd=project, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("minor", [9, 13, 15])
def test_an_unsupported_python_is_named_and_then_passed_over(project, minor):
    unsupported = install(project, "python3", minor)
    refused = make(project)
    assert refused.returncode == 2
    assert "needs Python 3.14" in refused.stderr
    assert not (project / ".venv").exists()
    subprocess.run([unsupported, "-m", "venv", ".venv"], cwd=project, check=True)
    install(project, "python3.14", 14)
    assert make(project).returncode == 0
    assert "(3, 14, 0)" in (project / ".venv/bin/python").read_text()
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    assert list(SpecifierSet(wanted).filter([f"3.{minor}", "3.14"])) == ["3.14"]


def test_a_sound_environment_keeps_its_packages(project):
    subprocess.run([install(project, "python3", 14), "-m", "venv", ".venv"], cwd=project)
    (project / ".venv/torch").touch()
    assert make(project).returncode == 0
    assert (project / ".venv/torch").exists()
