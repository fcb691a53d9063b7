"""Makes dense arrays of the values that are not such already. The extension reads the others in place."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensmith.errors import DTypeError, ShapeError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int | None, ...]

# For each kind of dtype, the kinds of Python numbers that may stand for it.
_ACCEPTED_KINDS = {"b": "b", "i": "iu", "u": "iu", "f": "iuf", "c": "iufc"}


def dtype_of(element_type: str) -> np.dtype[Any]:
    """That of the arrays that are returned for one of the library's types."""
    return np.dtype({"string": "object", "bfloat16": "float32"}.get(element_type, element_type))


def describe(element_type: str, shape: Shape | None) -> str:
    """As the library's messages do: 'float32 ?x3'."""
    if shape is None:
        return f"{element_type} of any shape"
    return f"{element_type} {'x'.join('?' if size is None else str(size) for size in shape) or 'scalar'}"


def to_array(value: object, name: str | None = None, element_type: str | None = None) -> Array:
    """A row-major array in native byte order, or a new one of bytes objects.

    Lists and Python's numbers have no type of their own, so they get that of the input if they fit. All else keeps its
    type, which the caller must check.
    """
    subject = "an array" if name is None else f"input '{name}'"
    untyped = isinstance(value, list | tuple | range | int | float | complex | str | bytes)
    try:
        # NumPy's own string types would drop trailing NULs.
        array = np.asarray(value, object if untyped and element_type == "string" else None)
    except ValueError as error:
        raise ShapeError(f"{subject} is not rectangular: {error}") from None
    if array.dtype.kind in "SUTO":
        return _to_strings(array, subject, element_type)
    if untyped and element_type is not None:
        array = _to_numbers(array, dtype_of(element_type), subject)
    is_numeric = array.dtype.char in "?bBhHiIlLqQefdFD" or array.dtype.name == "bfloat16"
    if not is_numeric:
        raise _wrong_type(subject, element_type, str(array.dtype))
    return np.asarray(array, array.dtype if array.dtype.isnative else array.dtype.newbyteorder(), order="C")


def _wrong_type(subject: str, element_type: str | None, found: str) -> DTypeError:
    return DTypeError(f"{subject} must be {element_type or 'numbers or strings'}, but is given {found}")


def _to_numbers(array: Array, dtype: np.dtype[Any], subject: str) -> Array:
    if array.size == 0:
        return array.astype(dtype)
    if array.dtype.kind not in _ACCEPTED_KINDS[dtype.kind]:
        return array
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        for extreme in (int(array.min()), int(array.max())):
            if not limits.min <= extreme <= limits.max:
                raise DTypeError(f"{subject} must be {dtype}, from {limits.min} to {limits.max}, but holds {extreme}")
    return array.astype(dtype)


def _to_strings(array: Array, subject: str, element_type: str | None) -> Array:
    strings = np.empty(array.size, object)
    for position, item in enumerate(array.flat):
        if isinstance(item, str):
            strings[position] = item.encode(errors="surrogateescape")
        elif isinstance(item, bytes):
            strings[position] = bytes(item)
        else:
            raise _wrong_type(subject, element_type, f"an object of type {type(item).__name__}")
    return strings.reshape(array.shape)
