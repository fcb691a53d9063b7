"""`cmake --install`, moved to another folder afterwards, as a tarball is. check_packages.py tests the packages."""

import re
import shutil
import subprocess

import pytest

from tests.aot.conftest import LLVM
from tests.cli.conftest import ROOT
from tests.package import installation
from tests.package.installation import output, symbols

pytestmark = pytest.mark.slow
self_contained = pytest.mark.skipif(
    "TENSMITH_SELF_CONTAINED:BOOL=OFF" in (ROOT / "build/CMakeCache.txt").read_text(),
    reason="this build uses LLVM's shared libraries",
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    output("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)


def test_the_cmake_package_builds_a_program_with_each_library(prefix, tmp_path):
    installation.check_cmake_package(prefix, tmp_path)


def test_pkg_config_builds_a_program_with_each_library(prefix, tmp_path):
    installation.check_pkg_config(prefix, tmp_path)


def test_the_build_folder_serves_as_an_installation(tmp_path):
    installation.check_pkg_config(ROOT / "build", tmp_path)


def test_no_header_takes_the_place_of_another_project(prefix):
    assert [path.name for path in (prefix / "include").iterdir()] == ["tensmith"]


@pytest.mark.parametrize(
    ("name", "start"), [("tensmith", "tensmith_"), ("tensmith_tflite", "TfLite"), ("tensmith_tf", "TF_")]
)
def test_a_library_exports_only_what_its_headers_declare(prefix, name, start):
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    exported = set(symbols(prefix / f"lib/lib{name}.so", "--defined-only"))
    assert exported and exported <= set(re.findall(rf"\b({start}\w+)\(", headers))


@self_contained
def test_nothing_but_the_c_and_cxx_libraries_is_needed(prefix):
    installation.check_needs_only_the_system(prefix)


@self_contained
def test_no_symbol_can_bind_to_another_copy_of_a_bundled_library(prefix):
    bundled = list((prefix / "lib/tensmith").iterdir())
    assert all(name.startswith("tensmith.") for path in bundled for name in symbols(path, "--defined-only"))
    for path in [prefix / "lib/libtensmith.so", *bundled]:
        needed = symbols(path, "--undefined-only", "--no-weak")
        assert [name for name in needed if not re.match(r"tensmith\.|.*@(GLIBC|GLIBCXX|CXXABI|GCC)_", name)] == []


@self_contained
def test_only_the_backends_of_our_targets_are_linked(prefix):
    names = output(LLVM / "llvm-nm", "--format=just-symbols", "--no-sort", prefix / "lib/libtensmith.so")
    backends = set(re.findall(r"^_ZN4llvm\d+(\w+)TargetMachineD0Ev$", names, re.MULTILINE))
    assert {"X86", "RISCV", "WebAssembly"} <= backends and not {"GCN", "AMDGPU", "Hexagon", "PPC"} & backends


@self_contained
@pytest.mark.skipif(not shutil.which("dpkg"), reason="the licences come from Debian's packages")
def test_what_is_bundled_has_its_licence(prefix):
    installation.check_licences(prefix, prefix / "share/doc/tensmith/bundled")


def test_a_build_without_llvm_says_what_to_install(tmp_path):
    command = ["cmake", "-S", ROOT, "-B", tmp_path, f"-DTENSMITH_LLVM_ROOT={tmp_path}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    message = " ".join(done.stderr.split())
    assert done.returncode == 1
    assert f"needs LLVM, MLIR, Clang and LLD 22, but {tmp_path}/bin/clang++ is missing" in message
    assert re.search(r"apt-get install .*libmlir-22-dev.* ninja-build", message)
