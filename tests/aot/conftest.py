"""Compiles models, and builds and runs programs with them, in a folder of the test's own."""

import os
from pathlib import Path

import pytest

from tests.cli.conftest import Program

LLVM = Path(os.environ.get("TENSMITH_LLVM_ROOT", "/usr/lib/llvm-22"), "bin")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
PRELUDE = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define CHECK(condition) do { if (!(condition)) { printf("line %d: %s\\n", __LINE__, #condition); exit(1); } } while (0)
"""


class Workshop(Program):
    def tool(self, name, *arguments):
        """The output of a command that must succeed. LLVM's tools are those that Tensmith is built with."""
        done = self.finish([LLVM / name if (LLVM / name).exists() else name, *map(str, arguments)])
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def build(self, source, *objects, compiler="clang++", flags=()):
        """Builds ./program, as C99 or C++11. CHECK(condition) ends it with an error."""
        plus = compiler.endswith("++")
        file = self.write("main.cpp" if plus else "main.c", PRELUDE + source)
        self.tool(compiler, "-std=c++11" if plus else "-std=c99", *STRICT, file, *objects, *flags, "-o", "program")

    def check(self, source, *objects, **settings):
        self.build(source, *objects, **settings)
        return self.tool("./program")

    def symbols(self, file, *flags):
        return {line.split()[-1] for line in self.tool("llvm-nm", *flags, file).splitlines() if line}


@pytest.fixture
def tensmith(tmp_path):
    return Workshop(tmp_path)
