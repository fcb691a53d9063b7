"""The commands in the example's README train its network."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.docs.pages import delegated

ROOT = Path(__file__).resolve().parents[2]
LLVM = os.environ.get("TENSMITH_LLVM_ROOT", "/usr/lib/llvm-22")


@pytest.mark.slow
def test_network_learns_the_spirals(tmp_path):
    shutil.copytree(ROOT / "examples/training", tmp_path, dirs_exist_ok=True)
    (commands,) = delegated("examples/training/README.md", __file__)
    environment = os.environ | {"PATH": f"{ROOT}/build/bin:{LLVM}/bin:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    right = [int(count) for count in re.findall(r"(\d+) of 256 right", done.stdout)]
    assert right[0] < 128
    assert right[-1] >= 250
