"""What Tensmith raises. Each class is also the built-in exception that one would expect."""


class Error(Exception):
    """The base of all others."""


class UsageError(Error, ValueError, TypeError):
    """A bad option, or an input that is missing, given twice or one too many."""


class UnknownNameError(UsageError, KeyError):
    """There is no signature, input, output or node of that name."""

    # KeyError would show the message in quotes.
    __str__ = Exception.__str__


class DTypeError(UsageError):
    """An input has the wrong element type."""


class ShapeError(UsageError):
    """An input has the wrong shape."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """The model's path names nothing."""


class ModelError(Error, ValueError):
    """The model is damaged, needs an op that is not supported, or cannot be converted or compiled as asked."""


class RunError(Error, RuntimeError):
    """A run stopped on its data, such as an index out of range. The model's state is then unspecified."""


class OutOfMemoryError(Error, MemoryError):
    """The system has refused memory."""


class InternalError(Error, RuntimeError):
    """A fault in Tensmith. The model refuses further work; other models are not affected."""


class ConversionWarning(UserWarning):
    """A file was written, but something about it is worth knowing."""
