"""Makes each package and uses it outside the checkout. This takes minutes, so pytest runs it only when given its path.

TENSMITH_TEST_ROOT may name a folder that debootstrap has made, in which the tarball and the .deb are then tried too.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.cli.conftest import ROOT
from tests.package import installation
from tests.package.installation import output

LARGEST_WHEEL = 60_000_000
BARE_ROOT = os.environ.get("TENSMITH_TEST_ROOT")
CLASSIFY = """
import numpy as np, tensmith
found = tensmith.load("digits/digits.tflite")(np.load("digits/images.npy"))
np.testing.assert_allclose(found, np.load("digits/tensorflow.npy"), atol=1e-4)
print(tensmith.__path__[0])
"""


def package(kind):
    return Path(output(ROOT / "dev", "package", kind).strip())


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """A copy of the example of digits, with its model trained."""
    folder = shutil.copytree(ROOT / "examples/digits", tmp_path_factory.mktemp("example") / "digits")
    output(sys.executable, folder / "train.py", folder)
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    yield tmp_path
    shutil.rmtree(tmp_path)


def check_pip_install(requirement, example, folder):
    tools = folder / "venv/bin"
    output(sys.executable, "-m", "venv", tools.parent)
    output(tools / "pip", "install", requirement, cwd=folder)

    user = {"cwd": example.parent, "env": {"PATH": str(tools), "HOME": str(folder)}}
    output("python", shutil.copytree(ROOT / "examples/python", folder / "example") / "spirals.py", **user)
    assert " are right." in output("python", "digits/demo.py", "--folder", "digits", **user)
    prefix = Path(output("python", "-c", CLASSIFY, **user).strip()).resolve()
    assert prefix.is_relative_to(tools.parent)
    installation.check_needs_only_the_system(prefix)
    (licences,) = prefix.parent.glob("tensmith-*.dist-info/licenses/bundled")
    installation.check_licences(prefix, licences)
    assert (licences / "nanobind.txt").exists()
    installation.check_cmake_package(prefix, folder)
    installation.check_pkg_config(prefix, folder)


def test_wheel(example, folder):
    wheel = package("wheel")
    assert re.search(r"-manylinux_2_\d+_\w+\.whl$", wheel.name) and wheel.stat().st_size < LARGEST_WHEEL
    check_pip_install(wheel, example, folder)


def test_git(example, folder):
    """This builds the last commit, without later changes."""
    check_pip_install(f"git+{ROOT.as_uri()}", example, folder)


def check_unpacked(prefix, folder):
    installation.check_needs_only_the_system(prefix)
    installation.check_pkg_config(prefix, folder)


def check_in_bare_root(program, folder):
    """Runs the model of check_unpacked, then compiles it to a library and runs that."""
    shutil.copy(folder / "square.tflite", f"{BARE_ROOT}/tmp")
    # The root has no /proc, from which the loader would learn the program's folder.
    command = ("chroot", BARE_ROOT, "env", f"LD_ORIGIN_PATH={Path(program).parent}", program)
    output(*command, "compile", "/tmp/square.tflite", "-o", "/tmp/square.so")
    for model in ("square.tflite", "square.so"):
        assert "median" in output(*command, "bench", f"/tmp/{model}", "--no-cache")


def test_tarball(folder):
    tarball = package("tarball")
    output("tar", "-xf", tarball, "-C", folder)
    (prefix,) = folder.iterdir()
    check_unpacked(prefix, folder)
    if BARE_ROOT:
        output("tar", "-xf", tarball, "-C", f"{BARE_ROOT}/opt")
        check_in_bare_root(f"/opt/{prefix.name}/bin/tensmith", folder)


def test_deb(folder):
    deb = package("deb")
    needed = set(re.findall(r"lib[\w+-]+", output("dpkg-deb", "--field", deb, "Depends")))
    assert needed == {"libc6", "libgcc-s1", "libstdc++6"}
    output("dpkg-deb", "--extract", deb, folder)
    check_unpacked(folder / "usr", folder)
    if BARE_ROOT:
        shutil.copy(deb, f"{BARE_ROOT}/tmp")
        output("chroot", BARE_ROOT, "dpkg", "--install", f"/tmp/{deb.name}")
        check_in_bare_root("/usr/bin/tensmith", folder)
        output("chroot", BARE_ROOT, "dpkg", "--purge", "tensmith")
