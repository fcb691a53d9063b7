"""The commands that describe a model or write files, in this process."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from tensmith import _native
from tensmith._instance import Source, open_model
from tensmith.errors import ConversionWarning, UsageError
from tensmith.model import Model
from tensmith.options import (
    CompileOptions,
    ConvertOptions,
    PathLike,
    ShowOptions,
    SourceOptions,
    check_keywords,
    to_flags,
)


@dataclass(frozen=True)
class Report:
    """What a command has written. It can be used as that path, and prints as the command line's report."""

    path: Path
    text: str

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.text


def show(model: Source | Model, **options: Unpack[ShowOptions]) -> dict[str, Any]:
    """Describes signatures, ops, weights and what is not supported, as `tensmith show --json` does."""
    native, flags = _open(model, {**options, "json": True}, [*ShowOptions.__annotations__, "json"])
    description: dict[str, Any] = json.loads(native.show(flags))
    return description


def convert(model: Source | Model, path: PathLike, **options: Unpack[ConvertOptions]) -> Report:
    """Writes the model in the format of the path's extension, and checks the result, as `tensmith convert` does."""
    native, flags = _open(model, options, ConvertOptions.__annotations__)
    target = os.fsdecode(path)
    return _report(target, *native.convert(target, flags))


def compile(model: Source | Model, path: PathLike, **options: Unpack[CompileOptions]) -> Report:
    """Writes PATH.o, or a shared library if the path ends in .so, and a header, as `tensmith compile` does."""
    native, flags = _open(model, options, CompileOptions.__annotations__)
    target = os.fsdecode(path)
    return _report(target if target.endswith((".so", ".o")) else f"{target}.o", *native.compile(target, flags))


def _open(
    model: Source | Model, options: Mapping[str, Any], known: Iterable[str]
) -> tuple[_native.Model, _native.Options]:
    """The model, and the flags that are left for the command."""
    check_keywords(options, known)
    rest = dict(options)
    reading = {keyword: rest.pop(keyword, None) for keyword in SourceOptions.__annotations__}
    if not isinstance(model, Model):
        return open_model(model, {**reading, "map": True}), to_flags(rest)
    if any(value is not None for value in reading.values()):
        raise UsageError("the model is loaded already; give tags and checkpoint to tensmith.load")
    return model._instance.native, to_flags(rest)


def _report(path: str, text: str, complaints: str) -> Report:
    for line in complaints.splitlines():
        warnings.warn(line, ConversionWarning, stacklevel=3)
    return Report(Path(path), text.rstrip("\n"))
