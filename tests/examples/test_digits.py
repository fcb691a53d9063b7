"""The demo trains its model, and the examples that build on it do what their pages say."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import delegated

ROOT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder that looks like the project's after the demo, and what the demo printed."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "build").mkdir()
    for path in ("examples", "build/bin", "build/lib"):
        (folder / path).symlink_to(ROOT / path)
    command = [sys.executable, ROOT / "examples/digits/demo.py", "--folder", folder / "build/digits"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENSMITH_CACHE_DIR", str(folder / "cache"))
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def follow(project, page, then=""):
    """Runs the commands of an example's page, and gives the lines that they print."""
    (commands,) = delegated(page, __file__)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-ec", commands + then], cwd=project[0], text=True, timeout=600, **streams)
    assert done.returncode == 0, done.stdout
    return done.stdout.splitlines()


def test_demo_classifies_unseen_digits(project):
    assert int(re.search(r"(\d+) of 360 are right", project[1])[1]) >= 345


def test_desktop(project):
    assert follow(project, "examples/desktop/README.md")[-2:] == ["0", "7"]


def test_microcontroller(project):
    assert follow(project, "examples/microcontroller/README.md")[-1] == "7"


def test_web(project):
    (project[0] / "page.mjs").write_text("""
    import { readFileSync } from "node:fs";
    import { classifierFrom } from "./build/web/classifier.mjs";
    const classify = await classifierFrom(readFileSync("build/web/digits.wasm"));
    for (const drawing of readFileSync("examples/desktop/drawings.txt", "utf8").split("\\n\\n")) {
      const probabilities = classify([...drawing.replaceAll("\\n", "")].map((pixel) => pixel === "#"));
      console.log(`${probabilities.indexOf(Math.max(...probabilities))}`);
    }""")
    assert follow(project, "examples/web/README.md", "node page.mjs")[-2:] == ["0", "7"]
