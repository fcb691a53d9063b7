"""Runs the built program in a folder of the test's own."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]


class Program:
    """The folder holds the models of tests/driver/models, as affine.mlir and so on."""

    path = ROOT / "build/bin/tensmith"

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "tests/driver/models", folder, dirs_exist_ok=True)

    def command(self, *arguments, **inputs):
        """Each keyword is an input's name and value."""
        flags = []
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
            flags += ["--input", f"{name}={name}.npy"]
        return [self.path, *map(str, arguments), *flags]

    def finish(self, command, **settings):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
        return subprocess.run(command, cwd=self.folder, text=True, timeout=120, check=False, **settings)

    def __call__(self, *arguments, **inputs):
        """The standard output of a command that must succeed."""
        done = self.finish(self.command(*arguments, **inputs))
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def json(self, *arguments, **inputs):
        return json.loads(self(*arguments, "--json", **inputs))

    def outputs(self, *arguments, **inputs):
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        assert self("run", *arguments, "--output-dir", "out", **inputs) == ""
        count = len(list((self.folder / "out").iterdir()))
        return [np.load(self.folder / f"out/out_{position}.npy") for position in range(count)]

    def error(self, *arguments, status=1, **inputs):
        """The cause that the first line of standard error gives."""
        done = self.finish(self.command(*arguments, **inputs))
        assert done.returncode == status, done.stderr
        assert done.stderr.startswith("error: ")
        return done.stderr.splitlines()[0].removeprefix("error: ")

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def identity(self, element):
        """A model that returns its input `arg0`, of any shape."""
        tensor = f"tensor<*x{element}>"
        return self.write("identity.mlir", f"func.func @main(%x: {tensor}) -> {tensor} {{ return %x : {tensor} }}")


@pytest.fixture
def tensmith(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSMITH_GUARDED", "1")
    return Program(tmp_path)


@pytest.fixture(params=["jit", "reference"])
def engine(request):
    return f"--engine={request.param}"
