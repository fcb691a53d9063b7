"""The public surface of the build, as lines of text. Run this module to add the new ones to surface.txt."""

import dis
import enum
import importlib.util
import inspect
import re
import sys
import typing
from pathlib import Path
from unittest import mock

from tests.cli.conftest import ROOT, Program
from tests.package.installation import LIBRARIES, output, symbols

LIST = Path(__file__).with_name("surface.txt")
HEADING = "# What users may rely on. Lines are added by `./dev python test -m tests.package.surface`, and never go."
MODULES = ("tensmith", "tensmith.beam", "tensmith.lite", "tensmith.lite.experimental")
# Only `load` makes these.
INTERNAL = {"tensmith.Function.__init__", "tensmith.Model.__init__"}
PROTOCOLS = {"__init__", "__call__", "__enter__", "__getitem__", "__iter__", "__len__"}


def c_entries():
    for name in LIBRARIES:
        for symbol in symbols(ROOT / f"build/lib/lib{name}.so", "--defined-only"):
            yield f"c lib{name} {symbol}"
    for header in (ROOT / "include/tensmith").rglob("*.h"):
        for constant, value in re.findall(r"\b((?:TENSMITH_|TF_|kTfLite)\w+) = (-?\d+)", header.read_text()):
            yield f"c constant {constant}={value}"


def parameters(function):
    """Each way to pass each parameter: by its position, by its name, or both."""
    given = [one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls")]
    for position, one in enumerate(given):
        yield {
            one.POSITIONAL_ONLY: f"{position}",
            one.POSITIONAL_OR_KEYWORD: f"{position}:{one.name}",
            one.KEYWORD_ONLY: one.name,
            one.VAR_POSITIONAL: "*",
            one.VAR_KEYWORD: "**",
        }[one.kind]
        if typing.get_origin(one.annotation) is typing.Unpack:
            yield from typing.get_args(one.annotation)[0].__annotations__


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("tensmith")


def members(kind):
    if issubclass(kind, enum.Enum):
        return dict.fromkeys(kind.__members__)
    owners = [owner for owner in kind.__mro__ if is_ours(owner)]
    names = {name for owner in owners for name in (*vars(owner), *inspect.get_annotations(owner))}
    for owner in owners:
        if inspect.isfunction(start := vars(owner).get("__init__")):
            names |= {step.argval for step in dis.get_instructions(start) if step.opname == "STORE_ATTR"}
    return {name: getattr(kind, name, None) for name in names if not name.startswith("_") or name in PROTOCOLS}


def python_entries_of(name, thing):
    if name in INTERNAL:
        return
    yield f"python {name}"
    if inspect.isclass(thing) and is_ours(thing):
        for member, value in members(thing).items():
            yield from python_entries_of(f"{name}.{member}", value)
    elif inspect.isfunction(thing) or inspect.ismethod(thing):
        yield from (f"python {name} {parameter}" for parameter in parameters(thing))


def imported(name):
    """Beam is not in the tests' environment, and the names of our handler do not depend on it."""
    if name != "tensmith.beam":
        return importlib.import_module(name)
    beam = mock.Mock(ModelHandler=dict)
    with mock.patch.dict(sys.modules, {"apache_beam.io.filesystems": beam, "apache_beam.ml.inference.base": beam}):
        return importlib.import_module(name)


def python_entries():
    for module in map(imported, filter(importlib.util.find_spec, MODULES)):
        defined = (name for name, thing in vars(module).items() if getattr(thing, "__module__", "") == module.__name__)
        for name in getattr(module, "__all__", None) or (name for name in defined if not name.startswith("_")):
            yield from python_entries_of(f"{module.__name__}.{name}", getattr(module, name))


def command_entries():
    commands = output(Program.path, "--help").partition("Subcommands:\n")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (\w+)", commands, re.MULTILINE):
        yield f"command {command}"
        # The other flags of opt are LLVM's and MLIR's.
        if command == "opt":
            flags = re.findall(r"^  (--[\w-]*\w)", output(Program.path, "opt", "--list-passes"), re.MULTILINE)
        else:
            spellings = re.findall(r"^  (-\S+)", output(Program.path, command, "--help"), re.MULTILINE)
            flags = re.findall(r"(?:^|,)(-[\w-]+)", ",".join(spellings))
        yield from (f"command {command} {flag}" for flag in flags)


def present():
    return {*c_entries(), *python_entries(), *command_entries()}


def listed():
    return set(LIST.read_text().splitlines()) - {HEADING}


if __name__ == "__main__":
    LIST.write_text("\n".join([HEADING, *sorted(listed() | present()), ""]))
