"""One subgraph of an interpreter: the present shapes of its tensors, and their arrays."""

import contextlib
from collections.abc import Sequence
from typing import Any

from tensmith import _native
from tensmith._arrays import Array, Shape, describe, dtype_of, to_array
from tensmith.errors import Error
from tensmith.lite._tables import Subgraph, Tensor
from tensmith.options import to_flags


def _fixed(shape: Shape | None) -> list[int] | None:
    return None if shape is None or None in shape else [size for size in shape if size is not None]


class Graph:
    """It raises the built-in exceptions that LiteRT does."""

    def __init__(self, model: _native.Model, number: int, table: Subgraph, preserves_all: bool) -> None:
        self.table = table
        self.storage = _native.Storage()
        self.allocated = False
        self._model = model
        self._number = number
        self._shapes = [tensor.shape for tensor in table.tensors]
        written = dict.fromkeys(index for op in table.ops for index in op.outputs if index not in table.outputs)
        self._inner = [index for index in written if not table.tensors[index].is_handle]
        self._preserves_all = preserves_all
        self._inner_shapes_stale = False
        # By whether they take other shapes than the file allows.
        self._functions: dict[bool, _native.Function] = {}

    def tensor(self, index: int) -> Tensor:
        if not 0 <= index < len(self.table.tensors):
            raise ValueError(f"Invalid tensor index {index}: the subgraph has {len(self.table.tensors)} tensors")
        return self.table.tensors[index]

    def details(self, index: int) -> dict[str, Any]:
        tensor, array = self.tensor(index), self.storage.find(index)
        if array is None and self.allocated and self._inner_shapes_stale:
            self._infer_inner_shapes()
        return tensor.details(index, self._shapes[index] if array is None else list(array.shape))

    def resize(self, index: int, shape: Sequence[int], strict: bool) -> None:
        if index not in self.table.inputs:
            raise RuntimeError(f"Cannot resize tensor {index}: the inputs are the tensors {self.table.inputs}")
        tensor, sizes = self.table.tensors[index], list(shape)
        refusal = f"Cannot resize tensor {index} ('{tensor.name}') to {sizes}"
        if any(size < 0 for size in sizes):
            raise RuntimeError(f"{refusal}: a size is negative")
        if strict and not self._admits(index, sizes):
            raise RuntimeError(f"{refusal}: strictly, only a -1 in {tensor.shape_signature} may change")
        if sizes != self._shapes[index]:
            self._shapes[index] = sizes
            self.storage.release()
            self.allocated = False

    def allocate(self) -> None:
        """Compiles for the present shapes."""
        table = self.table
        results = table.outputs + self._inner if self._preserves_all else table.outputs
        resizable = not all(self._admits(index, self._shapes[index]) for index in table.inputs)
        try:
            if resizable not in self._functions:
                self._functions[resizable] = self._open(self._model, results, resizable)
            self._learn_shapes(self._functions[resizable], results)
        except Error as error:
            raise RuntimeError(str(error)) from error
        for index in table.inputs + results:
            self.storage.put(index, table.tensors[index].blank(self._shapes[index]))
        self.storage.allocate(self._functions[resizable], table.inputs, results)
        self.allocated = True
        self._inner_shapes_stale = True

    def invoke(self) -> None:
        try:
            done = self.storage.invoke()
        except Error as error:
            raise RuntimeError(str(error)) from error
        if not done:
            raise RuntimeError("Invoke called on model that is not ready: call allocate_tensors() first")

    def array(self, index: int) -> Array:
        """The tensor's own array, or a constant's that cannot be written."""
        tensor, array = self.tensor(index), self.storage.find(index)
        if array is not None:
            return array
        if tensor.is_constant:
            array = tensor.decode(_native.tflite_constant(self._model, self._number, index))
            array.flags.writeable = False
            return array
        if not self.allocated:
            raise ValueError("Tensor data is null. Run allocate_tensors() first")
        advice = "; give experimental_preserve_all_tensors=True to keep it" if index in self._inner else ""
        raise ValueError(f"Tensor data is null: compiled code does not keep tensor {index} ('{tensor.name}'){advice}")

    def copy(self, index: int) -> Array:
        """As from LiteRT, a number of rank 0 is a NumPy scalar."""
        stored = self.storage.read(index)
        if stored is not None:
            return stored
        constant = self.array(index).copy()
        return constant if constant.dtype == object else constant[()]

    def assign(self, index: int, value: object) -> None:
        tensor, target = self.tensor(index), self.storage.find(index)
        try:
            # As in LiteRT, a list has the type that NumPy gives it.
            array = to_array(value, tensor.name, "string" if tensor.element_type == "string" else None)
        except Error as error:
            raise ValueError(f"Cannot set tensor: {error}") from error
        if array.dtype.name == tensor.element_type == "bfloat16":
            array = array.astype("float32")
        shape = tuple(self._shapes[index]) if target is None else target.shape
        if array.dtype != dtype_of(tensor.element_type) or array.shape != shape:
            given = describe("string" if array.dtype == object else array.dtype.name, array.shape)
            wanted = describe(tensor.element_type, shape)
            raise ValueError(f"Cannot set tensor {index} ('{tensor.name}'): it must be {wanted}, but is given {given}")
        if target is not None:
            target[...] = array
        elif self.allocated:
            raise ValueError(f"Cannot set tensor {index} ('{tensor.name}'): the inputs are {self.table.inputs}")
        else:
            raise ValueError("Cannot set tensor: Tensor is unallocated. Call allocate_tensors() first")

    def _admits(self, index: int, shape: list[int]) -> bool:
        stated = self.table.tensors[index].shape_signature
        return len(stated) == len(shape) and all(own in (-1, size) for own, size in zip(stated, shape, strict=True))

    def _open(self, model: _native.Model, results: list[int], resizable: bool) -> _native.Function:
        table = self.table
        names = [f"result{position}" for position in range(len(table.outputs))]
        names += [str(table.tensors[index].fetch_name) for index in results[len(table.outputs) :]]
        outputs = None if results == table.outputs else names
        flags = to_flags({"signature": table.signature, "resizable": resizable, "outputs": outputs})
        return _native.Function(model, flags)

    def _learn_shapes(self, function: _native.Function, results: list[int]) -> None:
        """A shape that depends on data stays as the file has it, until a run."""
        shapes = function.prepare([self._shapes[index] for index in self.table.inputs])
        for index, shape in zip(results, shapes, strict=True):
            if (sizes := _fixed(shape)) is not None:
                self._shapes[index] = sizes

    def _infer_inner_shapes(self) -> None:
        """The reference engine finds them without generating code. If it cannot, they stay as the file has them."""
        self._inner_shapes_stale = False
        results = self.table.outputs + self._inner
        with contextlib.suppress(Error):
            model = self._model.reopen(to_flags({"engine": "reference", "cache": False}))
            self._learn_shapes(self._open(model, results, resizable=True), results)
