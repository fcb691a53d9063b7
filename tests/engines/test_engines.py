"""Beam and Ray, each with worker processes on this machine. They have an environment of their own."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tensmith
from tests.docs.pages import delegated
from tests.engines.networks import WEIGHTS, layer, rows

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def run_on_loopback(arguments, folder):
    where = [ROOT / "dev", "python", "engines", "-c", "import sys; print(sys.executable)"]
    python = subprocess.run(where, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    refused = folder / "refused"
    paths = os.pathsep.join(map(str, [HERE / "loopback", ROOT, ROOT / "build/python"]))
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"PYTHONPATH": paths, "REFUSED_HOSTS": str(refused)}
    # Otherwise each worker may spend seconds compiling the engine's modules.
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
    done = subprocess.run(
        [python, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=900
    )
    assert not refused.exists(), refused.read_text()
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def test_the_beam_handler(tmp_path):
    run_on_loopback(["-m", "pytest", "--quiet", "-p", "no:cacheprovider", HERE / "beam_cases.py"], tmp_path)


def test_the_ray_example(tmp_path):
    tensmith.convert(layer().encode(), tmp_path / "model.tflite")
    np.save(tmp_path / "images.npy", rows(60))
    (command,) = delegated("docs/distributed.md", __file__)
    script, *arguments = shlex.split(command.removeprefix("./dev python engines"))
    assert "60 rows from 2 worker processes" in run_on_loopback([ROOT / script, *arguments], tmp_path)
    outputs = dict(np.load(tmp_path / "predictions.npz"))
    assert len(set(outputs.pop("worker"))) == 2
    np.testing.assert_allclose(*outputs.values(), rows(60) @ WEIGHTS, atol=1e-5)
