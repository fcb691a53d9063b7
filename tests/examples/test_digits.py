"""The demo trains its model and takes it through every command that it shows."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

DEMO = Path(__file__).resolve().parents[2] / "examples" / "digits" / "demo.py"


@pytest.mark.slow
def test_demo_classifies_unseen_digits(tmp_path):
    done = subprocess.run([sys.executable, DEMO, "--folder", tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(re.search(r"(\d+) of 360 are right", done.stdout)[1]) >= 345
