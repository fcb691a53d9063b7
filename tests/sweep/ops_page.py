"""Writes the lists of docs/ops.md: `./dev python test tests/sweep/ops_page.py`.

The names come from the importer's tables. Whether an op is compiled is what `tensmith show` says of the sweep's cases.
"""

import importlib
import inspect
import json
import re
import subprocess
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from harness import PROGRAM, Sweep
from tflite_model import inputs_of, pack, schema

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs" / "ops.md"
GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end of generated -->)", re.DOTALL)
NOT_OPS = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}


@dataclass
class Collector(Sweep):
    """Keeps the cases of a test, and runs none."""

    cases: list = field(default_factory=list)

    def check_all(self, *families):
        self.cases += [case for family, grid in families for case in self._cases(family, grid)]


def swept_cases(collector, fixture):
    for path in sorted(HERE.glob("test_*.py")):
        for name, test in vars(importlib.import_module(path.stem)).items():
            if name.startswith("test_") and list(inspect.signature(test).parameters) == [fixture]:
                test(collector)
    return collector.cases


def report(*arguments):
    return json.loads(subprocess.run([PROGRAM, *arguments, "--json"], check=True, capture_output=True).stdout)


def compiles(case):
    """Whether the case, with the sizes that it is fed, leaves the interpreter no work."""
    shapes = [
        f"--shape=arg{position}={'x'.join(map(str, tensor.shape))}"
        for position, tensor in enumerate(inputs_of(case.ops))
        if tensor.free
    ]
    with tempfile.NamedTemporaryFile(suffix=".tflite") as file:
        Path(file.name).write_bytes(pack(case.ops, case.outputs))
        return report("show", file.name, *shapes)["signatures"][0].get("interpreted") == []


def classify():
    """The supported ops that are compiled, those that are interpreted, and those that no case has."""
    supported = report("ops")["tflite"]
    cases = {}
    for case in swept_cases(Collector(HERE, full=False, seed=0, only=""), "sweep"):
        for code in {op.code for op in case.ops}:
            cases.setdefault(code, []).append(case)

    def is_compiled(code):
        # Size operands that are inputs keep a case from compiling until their values are known.
        return any(map(compiles, cases.get(code, [])))

    with ThreadPoolExecutor() as pool:
        compiled = {code for code, verdict in zip(supported, pool.map(is_compiled, supported), strict=True) if verdict}
    return compiled, set(supported) - compiled, set(supported) - set(cases)


def section(title, names):
    listed = textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 120)
    return f"\n## {title} ({len(names)})\n\n{listed}\n"


def current_page():
    compiled, interpreted, unswept = classify()
    if unswept:
        raise AssertionError(f"the sweep has no case of {', '.join(sorted(unswept))}")
    builtins = {name for name in vars(schema.BuiltinOperator) if name.isupper()} - NOT_OPS
    sections = {"Compiled": compiled, "Interpreted": interpreted, "Not supported": builtins - compiled - interpreted}
    return GENERATED.sub("".join(section(*entry) for entry in sections.items()) + "\n", PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(current_page())
