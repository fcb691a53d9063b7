"""Models for the tests of the Python package."""

import subprocess
import sys
from pathlib import Path

import pytest

import tensmith

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def models():
    return ROOT / "tests/driver/models"


@pytest.fixture
def affine(models):
    return tensmith.load(models / "affine.mlir")


@pytest.fixture
def counter(models):
    return tensmith.load(models / "counter.mlir")


@pytest.fixture
def python(monkeypatch):
    """Runs another interpreter, which must succeed, and returns what it prints."""
    monkeypatch.setenv("PYTHONPATH", f"{Path(tensmith.__file__).parents[1]}:{ROOT}")

    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return done.stdout

    return run


@pytest.fixture(scope="session")
def ledger(tmp_path_factory):
    """A SavedModel with state, an asset and the signatures serving_default, add and look_up."""
    from tests.cli.test_tensorflow_files import save_ledger

    folder = tmp_path_factory.mktemp("ledger")
    save_ledger(folder)
    return folder / "ledger"
