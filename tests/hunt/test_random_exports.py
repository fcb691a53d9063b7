"""A slice of the hunt: random models, exported, give the interpreter's results in the real runtimes."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
HUNT = Path(__file__).parents[2] / "build" / "bin" / "hunt"


def test_each_export_in_its_runtime():
    command = [HUNT, "--models=120", "--export=tfl,tfl,tf,stablehlo", f"--python={sys.executable}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    compared = {kind: int(count) for count, kind in re.findall(r"(\d+)  compared: (.*)", done.stdout)}
    for dialect in ("tfl", "tf", "stablehlo"):
        assert min(compared[f"runtime {dialect}"], compared[f"read back {dialect}"]) >= 20, compared
