"""What must hold for any installation: a prefix with bin, lib and include, wherever it lies."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.aot.conftest import LLVM, STRICT

LIBRARIES = ("tensmith", "tensmith_tflite", "tensmith_tf")
SYSTEM = re.compile(r"linux-vdso|.*ld-linux|lib(c|m|gcc_s|stdc\+\+)\.so")
CLIENTS = Path(__file__).with_name("clients")


def output(*command, **settings):
    """The standard output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **settings)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def symbols(library, *flags):
    return output(LLVM / "llvm-nm", "--dynamic", "--format=just-symbols", "--no-sort", *flags, library).split()


def check_needs_only_the_system(prefix):
    """Each binary finds what it needs inside the prefix, or it is the C or the C++ library."""
    binaries = [prefix / "bin/tensmith", *(path for path in prefix.rglob("*.so*") if path.is_file())]
    assert len(binaries) > len(LIBRARIES)
    for binary in binaries:
        listing = output("ldd", binary)
        for name, path in re.findall(r"^\t(\S+)(?: => (.*?))?(?: \(0x\w+\))?$", listing, re.MULTILINE):
            assert SYSTEM.match(name) or Path(path).resolve().is_relative_to(prefix), f"{binary} needs {name}: {path}"


def check_licences(prefix, folder):
    names = {re.match(r"libtensmith-(icu|\w+)", path.name)[1] for path in (prefix / "lib/tensmith").iterdir()}
    assert names | {"llvm", "mlir", "lld", "hdf5"} <= {path.stem for path in folder.iterdir()}


def check_clients(programs, folder):
    """Each program takes a model's path, and prints what its API makes of the inputs 1, 2 and 3."""
    for name, program in programs.items():
        model = folder / ("square.pb" if name == "tensmith_tf" else "square.tflite")
        assert output(program, model, env={"HOME": str(folder)}) == "1 4 9\n"


def make_models(prefix, folder):
    for name in ("square.tflite", "square.pb"):
        output(prefix / "bin/tensmith", "convert", CLIENTS / "square.pbtxt", "-o", folder / name)


def check_cmake_package(prefix, folder):
    make_models(prefix, folder)
    source = shutil.copytree(CLIENTS, folder / "clients")
    output("cmake", "-G", "Ninja", "-S", source, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", folder / "build")
    check_clients({name: folder / "build" / name for name in LIBRARIES}, folder)


def check_pkg_config(prefix, folder):
    make_models(prefix, folder)
    for name in LIBRARIES:
        flags = output("pkg-config", "--cflags", "--libs", name, env=search_path(prefix))
        output("cc", "-std=c99", *STRICT, CLIENTS / f"{name}.c", *shlex.split(flags), "-o", folder / name)
    check_clients({name: folder / name for name in LIBRARIES}, folder)


def search_path(prefix):
    return {"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
