"""One load of a model: its files, its options and its state, which pickle together."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from tensmith import _native
from tensmith.errors import FileError, MissingFileError, UsageError
from tensmith.options import PathLike, SourceOptions, to_flags

Source: TypeAlias = PathLike | bytes | bytearray | memoryview

# A packed model has its tags and its checkpoint within it, and is no file to map.
_SPENT_BY_LOADING = {*SourceOptions.__annotations__, "map"}


def open_model(source: Source, options: Mapping[str, Any]) -> _native.Model:
    if isinstance(source, bytes | bytearray | memoryview):
        return _native.Model.from_bytes(bytes(source), to_flags({**options, "map": None}))
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a model must be a path or the bytes of a file, but is given {type(source).__name__}")
    path = os.fsdecode(source)
    try:
        return _native.Model.from_path(path, to_flags(options))
    except FileError as error:
        try:
            Path(path).stat()
        except FileNotFoundError:
            raise MissingFileError(str(error)) from None
        except OSError:
            pass
        raise


class Instance:
    def __init__(self, native: _native.Model, options: Mapping[str, Any]) -> None:
        self.native = native
        self.options = {keyword: value for keyword, value in options.items() if keyword not in _SPENT_BY_LOADING}

    def __reduce__(self) -> tuple[Callable[..., "Instance"], tuple[Any, ...]]:
        # The folder for dumps belongs to this machine.
        return unpack, (self.native.pack(), {**self.options, "dump": None}, self.native.save_state())

    def __deepcopy__(self, memo: object) -> "Instance":
        other = self.native.reopen(to_flags(self.options))
        other.restore_state(self.native.save_state())
        return Instance(other, self.options)


def unpack(packed: bytes, options: Mapping[str, Any], state: bytes) -> Instance:
    """Pickles name this function."""
    native = open_model(packed, options)
    native.restore_state(state)
    return Instance(native, options)
