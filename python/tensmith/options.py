"""The keywords that stand for the command line's flags.

`--keep-float` is `keep_float`, and `--no-cache` is `cache=False`. A flag that repeats takes a list, or a mapping if it
has the form NAME=VALUE. None leaves any flag out.
"""

import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from numpy.typing import ArrayLike

from tensmith import _native
from tensmith.errors import UsageError

PathLike: TypeAlias = str | os.PathLike[str] | os.PathLike[bytes]
Names: TypeAlias = str | Sequence[str]
Sizes: TypeAlias = Sequence[int] | str
Interval: TypeAlias = tuple[float, float]
# The inputs of one run: the only one, each by position, or each by name.
Sample: TypeAlias = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
Calibration: TypeAlias = PathLike | ArrayLike | Mapping[str, ArrayLike] | Iterable[Sample]
QuantizedType: TypeAlias = Literal["float32", "int8", "uint8", "int16"]


class SourceOptions(TypedDict, total=False):
    """What to read of a SavedModel."""

    tags: Names | None
    checkpoint: PathLike | None


class LoweringOptions(SourceOptions, total=False):
    rounding: Literal["reference", "fast"] | None
    fold: bool | None
    disable: Names | None
    dump: PathLike | None


class ExecutionOptions(LoweringOptions, total=False):
    engine: Literal["jit", "reference"] | None
    threads: int | None
    cpu: str | None
    cache: bool | None
    guarded: bool | None


class LoadOptions(ExecutionOptions, total=False):
    map: bool | None


class ShowOptions(LoweringOptions, total=False):
    signature: str | None
    outputs: Names | None
    shapes: Mapping[str, Sizes] | None


class WritingOptions(TypedDict, total=False):
    signature: Names | None
    outputs: Names | None
    inputs: Mapping[str, ArrayLike] | None
    quantize: Literal["f16", "dynamic", "int8", "int16x8"] | None
    calibration: Calibration | None
    input_type: QuantizedType | None
    output_type: QuantizedType | None
    keep_float: Names | None
    ranges: Mapping[str, Interval] | None
    default_range: Interval | None
    per_tensor: bool | None
    min_max: bool | None


class ConvertOptions(ExecutionOptions, WritingOptions, total=False):
    shapes: Mapping[str, Sizes] | None
    to: Literal["tf", "tfl", "stablehlo", "mhlo", "hub"] | None
    verify: bool | None
    optimize: bool | None
    runtime: str | None
    allow_flex: bool | None
    allow_custom_ops: bool | None
    narrow_f64: bool | None
    tensor_names: bool | None
    external_buffers: bool | None


class CompileOptions(LoweringOptions, WritingOptions, total=False):
    all_signatures: bool | None
    shapes: Mapping[str, Sizes | Sequence[Sizes]] | None
    class_name: str | None
    target: str | None
    cpu: Names | None
    features: str | None
    optimize: Literal["speed", "size"] | None
    threads: int | None
    cache: bool | None


_RENAMED = {"class_name": "class", "outputs": "output", "inputs": "input", "shapes": "shape", "ranges": "range"}
_ON_BY_DEFAULT = ("cache", "fold", "verify")


def check_keywords(given: Iterable[str], known: Iterable[str]) -> None:
    names = sorted(known)
    for keyword in given:
        if keyword not in names:
            close = difflib.get_close_matches(keyword, names, 1)
            advice = f"did you mean '{close[0]}'?" if close else f"there are {', '.join(names)}"
            raise UsageError(f"there is no option '{keyword}'; {advice}")


def flag_for(keyword: str) -> str:
    return f"no-{keyword}" if keyword in _ON_BY_DEFAULT else _RENAMED.get(keyword, keyword.replace("_", "-"))


def to_flags(keywords: Mapping[str, Any]) -> _native.Options:
    """The library checks the values."""
    flags = _native.Options()
    for keyword, value in keywords.items():
        flag = flag_for(keyword)
        if value is None:
            continue
        if keyword in _ON_BY_DEFAULT or isinstance(value, bool):
            if bool(value) != (keyword in _ON_BY_DEFAULT):
                flags.add(flag, None)
        elif keyword == "calibration" and not isinstance(value, str | os.PathLike):
            _add_calibration(flags, value)
        elif keyword == "inputs" and isinstance(value, Mapping):
            for name, array in value.items():
                flags.add_array(flag, name, array)
        else:
            for text in _spell(keyword, value):
                flags.add(flag, text)
    return flags


def _spell(keyword: str, value: Any) -> list[str]:
    """The text for each time that the flag is given."""
    if isinstance(value, str | bytes | os.PathLike):
        return [os.fsdecode(value)]
    try:
        if keyword == "shapes":
            return [f"{name}={text}" for name, sizes in value.items() for text in _spell_shapes(sizes)]
        if keyword == "ranges":
            return [f"{name}={_spell_interval(interval)}" for name, interval in value.items()]
        if keyword == "default_range":
            return [_spell_interval(value)]
    except (AttributeError, TypeError, ValueError):
        form = {"shapes": "{'x': (1, 8)}", "ranges": "{'x': (-1, 1)}", "default_range": "(-1, 1)"}[keyword]
        raise UsageError(f"{keyword} must have the form {form}, but is {value!r}") from None
    if isinstance(value, type):  # such as np.int8
        return [value.__name__]
    return [str(item) for item in value] if isinstance(value, Iterable) else [str(value)]


def _spell_interval(interval: Interval) -> str:
    low, high = interval
    return f"{float(low)!r}:{float(high)!r}"


def _spell_shapes(sizes: Any) -> list[str]:
    if isinstance(sizes, str):
        return [sizes]
    if len(sizes) and isinstance(sizes[0], Iterable):
        return [text for each in sizes for text in _spell_shapes(each)]
    return ["x".join(map(str, sizes)) or "scalar"]


def _add_calibration(flags: _native.Options, data: Any) -> None:
    """Names the arrays as the files of a folder would be. Each is copied at once, so a generator may refill it."""

    def add(name: str, value: Any) -> None:
        if isinstance(value, list | tuple) and all(hasattr(item, "__array__") for item in value):
            for number, item in enumerate(value):
                flags.add_array("calibration", f"{name}/{number}", item)
        else:
            flags.add_array("calibration", name, value)

    if isinstance(data, Mapping):
        for name, value in data.items():
            add(name, value)
    elif hasattr(data, "__array__") or not isinstance(data, Iterable):
        add("arg0", data)
    else:
        for number, sample in enumerate(data):
            for name, value in _inputs_of(sample).items():
                flags.add_array("calibration", f"{name}/{number}", value)


def _inputs_of(sample: Any) -> Mapping[str, Any]:
    if isinstance(sample, Mapping):
        return sample
    several = isinstance(sample, list | tuple) and any(hasattr(item, "__array__") for item in sample)
    return {f"arg{position}": value for position, value in enumerate(sample if several else [sample])}
