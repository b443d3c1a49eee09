"""The `run` script's installation, with real pip and a local directory of generated packages."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def project(tmp_path):
    shutil.copy(ROOT / "run", tmp_path)
    (tmp_path / "manage.py").write_text("import example; print('started')")
    (tmp_path / "packages").mkdir()
    with zipfile.ZipFile(tmp_path / "packages/example-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("example.py", "")
        wheel.writestr(
            "example-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: example\nVersion: 1"
        )
        wheel.writestr("example-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("example-1.dist-info/RECORD", "")
    return tmp_path


def add_source_package(project, name):
    """Add a source distribution whose build creates the file `built-NAME` and then fails."""
    source = project / f"{name}-1"
    source.mkdir()
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    )
    marker = str(project / f"built-{name}")
    (source / "backend.py").write_text(f"open({marker!r}, 'w'); raise SystemExit('no compiler')")
    with tarfile.open(project / f"packages/{name}-1.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)


def run_script(project, *requirements):
    (project / "requirements.txt").write_text("\n".join(requirements))
    pip_settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project / "packages")}
    command = [sys.executable, project / "run", "serve"]
    return subprocess.run(command, env=os.environ | pip_settings, capture_output=True, text=True)


def test_only_orjson_is_compiled_and_each_failure_names_its_remedy(project):
    add_source_package(project, "numpy")
    add_source_package(project, "orjson")

    result = run_script(project, "example==1", "numpy==1")
    assert result.returncode == 1
    assert "has no wheel for this platform" in result.stderr
    assert not (project / "built-numpy").exists()

    result = run_script(project, "example==1", "orjson==1")
    assert result.returncode == 1
    assert "Install Rust" in result.stderr
    assert (project / "built-orjson").exists()


def test_virtualenv_of_another_python_version_is_replaced(project):
    (project / ".venv/lib/python3.11/site-packages/pip").mkdir(parents=True)
    (project / ".venv/bin").mkdir()
    (project / ".venv/bin/python").touch()
    (project / ".venv/installed-requirements.txt").write_text("example==1")

    assert run_script(project, "example==1").stdout == "started\n"
    assert not (project / ".venv/lib/python3.11").exists()
    assert "Installing" not in run_script(project, "example==1").stderr
