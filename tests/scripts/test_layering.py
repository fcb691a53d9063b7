"""The check that dependencies run one way: it passes on the project, and finds each kind of fault."""

from pathlib import Path

import pytest

from scripts.layers import faults_of

SOUND = {
    "CMakeLists.txt": "foreach(layer low high)",
    "src/low/CMakeLists.txt": "tensmith_library(low)",
    "src/high/CMakeLists.txt": "tensmith_library(high LINKS tensmith-low)",
    "src/high/a/A.h": '#include "low/Low.h"\n#include "high/b/B.h"\n#include <llvm/ADT/StringRef.h>',
    "python/Module.cpp": "#include <tensmith/tensmith.h>",
}


def test_the_project():
    assert list(faults_of(Path(__file__).resolve().parents[2])) == []


@pytest.mark.parametrize(
    ("file", "text", "fault"),
    [
        ("src/low/Low.h", '#include "high/a/A.h"', "src/low/Low.h uses high/a/A.h"),
        ("src/low/Low.h", '#include "../high/a/A.h"', "src/low/Low.h uses ../high/a/A.h"),
        ("src/low/CMakeLists.txt", "tensmith_library(low LINKS tensmith-high)", "uses high/CMakeLists.txt"),
        ("src/high/b/B.h", '#include "high/a/A.h"', "in a circle"),
        ("src/stray/Stray.h", "", "src/stray is not among the layers"),
        ("src/compat/lite/Model.cpp", '#include "low/Low.h"', "may use only the C API"),
        ("python/Module.cpp", "#include <llvm/ADT/StringRef.h>", "may use only the C API"),
    ],
)
def test_a_fault_is_found(tmp_path, file, text, fault):
    for name, content in (SOUND | {file: text}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    (found,) = faults_of(tmp_path)
    assert fault in found
