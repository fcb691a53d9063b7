"""Tensmith compiles TensorFlow-family models to native code, and runs them on NumPy arrays.

model = tensmith.load("model.tflite")
probabilities = model(image)
"""

from tensmith import _native, lite
from tensmith.commands import Report, compile, convert, show
from tensmith.errors import (
    ConversionWarning,
    DTypeError,
    Error,
    FileError,
    InternalError,
    MissingFileError,
    ModelError,
    OutOfMemoryError,
    RunError,
    ShapeError,
    UnknownNameError,
    UsageError,
)
from tensmith.model import Function, Model, Outputs, Port, load

__version__ = _native.version()
__all__ = [
    "ConversionWarning",
    "DTypeError",
    "Error",
    "FileError",
    "Function",
    "InternalError",
    "MissingFileError",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "Outputs",
    "Port",
    "Report",
    "RunError",
    "ShapeError",
    "UnknownNameError",
    "UsageError",
    "compile",
    "convert",
    "lite",
    "load",
    "show",
]
