"""Loads a model, and calls it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, Unpack, overload

import numpy as np

from tensmith import _native
from tensmith._arrays import Array, Shape, describe, dtype_of
from tensmith._instance import Instance, Source, open_model
from tensmith.errors import Error, ShapeError, UnknownNameError
from tensmith.options import LoadOptions, Names, check_keywords, to_flags


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    names: tuple[str, ...]
    """All that it may be called, besides argN or resultN."""
    element_type: str
    """NumPy's name for the type, or 'bfloat16' or 'string'."""
    shape: Shape | None
    """With None for a free dimension; None itself if even the rank is free."""
    quantization: tuple[float, int] | None
    """The scale and the zero point: real = scale * (stored - zero_point)."""

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of its arrays: float32 for bfloat16, and object for strings."""
        return dtype_of(self.element_type)

    def __str__(self) -> str:
        return f"{self.name}: {describe(self.element_type, self.shape)}"


class Outputs(tuple[Array, ...]):
    """The results of a call: a tuple that can also be indexed by name, or given to dict()."""

    _ports: tuple[Port, ...]

    @overload
    def __getitem__(self, key: SupportsIndex | str, /) -> Array: ...
    @overload
    def __getitem__(self, key: slice, /) -> tuple[Array, ...]: ...
    def __getitem__(self, key: SupportsIndex | str | slice, /) -> Array | tuple[Array, ...]:
        return super().__getitem__(self._position(key) if isinstance(key, str) else key)

    def __contains__(self, name: object, /) -> bool:
        return isinstance(name, str) and any(name in port.names for port in self._ports)

    def keys(self) -> list[str]:
        return [port.name for port in self._ports]

    def values(self) -> list[Array]:
        return list(self)

    def items(self) -> list[tuple[str, Array]]:
        return list(zip(self.keys(), self, strict=True))

    def _position(self, name: str) -> int:
        # A name that is shown wins over another output's alias.
        shown = [(port.name,) for port in self._ports]
        numbered = [(f"result{position}",) for position in range(len(self))]
        for choices in (shown, [port.names for port in self._ports], numbered):
            for position, names in enumerate(choices):
                if name in names:
                    return position
        raise UnknownNameError(f"there is no output '{name}'; there are {', '.join(map(repr, self.keys()))}")

    def __repr__(self) -> str:
        return f"Outputs({dict(self.items())!r})"


class Function:
    """A signature of a model, with a choice of outputs. It is compiled for each set of input shapes that it meets."""

    def __init__(self, instance: Instance, selection: Mapping[str, Any]) -> None:
        self._instance = instance
        self._selection = selection
        self._native: _native.Function | None = None
        self._outputs: tuple[Port, ...] = ()

    def __call__(self, /, *inputs: object, **named_inputs: object) -> Any:
        """Runs once. Inputs go by position, by name, or in one mapping.

        Returns the array of the only output, or else `Outputs`. Later calls leave these arrays alone.
        """
        arrays = (self._native or self._open()).run(inputs, named_inputs)
        return arrays[0] if len(arrays) == 1 else self._named(arrays)

    def run(self, /, *inputs: object, **named_inputs: object) -> dict[str, Array]:
        """As a call, but always returns the outputs by name."""
        return dict(self._named(self._open().run(inputs, named_inputs)).items())

    def prepare(self, shapes: Mapping[str, Sequence[int]] | None = None, /) -> list[Shape | None]:
        """Compiles without running, and returns the shapes of the outputs. Inputs of a fixed shape can be left out."""
        function = self._open()
        given = {function.find_input(name): shape for name, shape in (shapes or {}).items()}
        sizes = []
        for position, port in enumerate(self.inputs):
            shape = given.get(position, port.shape)
            if shape is None or None in shape:
                raise ShapeError(f"input '{port.name}' is {describe(port.element_type, port.shape)}; give every size")
            sizes.append([size for size in shape if size is not None])
        return function.prepare(sizes)

    @property
    def signature(self) -> str:
        """The key of the signature."""
        return self._open().signature()

    @property
    def inputs(self) -> tuple[Port, ...]:
        return tuple(Port(*fields) for fields in self._open().inputs())

    @property
    def outputs(self) -> tuple[Port, ...]:
        self._open()
        return self._outputs

    def _open(self) -> _native.Function:
        if self._native is None:
            function = _native.Function(self._instance.native, to_flags(self._selection))
            self._outputs = tuple(Port(*fields) for fields in function.outputs())
            self._native = function
        return self._native

    def _named(self, arrays: tuple[Array, ...]) -> Outputs:
        outputs = Outputs(arrays)
        outputs._ports = self._outputs
        return outputs

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._instance, self._selection)

    def __repr__(self) -> str:
        try:
            inputs, outputs = (", ".join(map(str, ports)) for ports in (self.inputs, self.outputs))
        except Error as error:
            return f"<tensmith.{type(self).__name__}: {error}>"
        return f"<tensmith.{type(self).__name__} {self.signature}({inputs}) -> ({outputs})>"


class Signatures(Mapping[str, Function]):
    """The functions of a model by key, the default first."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._functions: dict[str, Function] = {}

    def __getitem__(self, key: str) -> Function:
        if key not in self._functions:
            if key not in self:
                raise UnknownNameError(f"the model has no signature {key!r}; it has {', '.join(map(repr, self))}")
            self._functions[key] = Function(self._instance, {"signature": key})
        return self._functions[key]

    def __contains__(self, key: object) -> bool:
        return key in self._instance.native.signatures()

    def __iter__(self) -> Iterator[str]:
        return iter(self._instance.native.signatures())

    def __len__(self) -> int:
        return len(self._instance.native.signatures())

    def __reduce__(self) -> tuple[Any, ...]:
        return Signatures, (self._instance,)

    def __repr__(self) -> str:
        return f"Signatures({list(self)})"


class Model(Function):
    """What `load` returns: the function that was chosen there, with the way to the others and to their common state."""

    def __init__(self, instance: Instance, selection: Mapping[str, Any]) -> None:
        super().__init__(instance, selection)
        self.signatures = Signatures(instance)

    @property
    def format(self) -> str:
        """'tflite', 'saved_model', 'graphdef', 'keras', 'stablehlo', 'mlir' or 'library'."""
        return self._instance.native.format()

    def function(
        self, signature: str | None = None, *, outputs: Names | None = None, inputs: Names | None = None
    ) -> Function:
        """Another function over the same weights and state. The arguments are those of `load`."""
        function = Function(self._instance, _selection(signature or self._selection["signature"], outputs, inputs))
        function._open()
        return function

    def reset(self) -> None:
        """Gives every variable the value that it had before the first call."""
        self._instance.native.reset_state()

    def save_state(self) -> bytes:
        """The values of the variables, for `restore_state` of this model or another load of it."""
        return self._instance.native.save_state()

    def restore_state(self, state: bytes) -> None:
        self._instance.native.restore_state(state)


def _selection(signature: str | None, outputs: Names | None, inputs: Names | None) -> dict[str, Any]:
    def listed(names: Names | None) -> list[str] | None:
        return None if names is None else [names] if isinstance(names, str) else list(names)

    return {"signature": signature, "outputs": listed(outputs), "inputs": listed(inputs)}


def load(
    model: Source,
    *,
    signature: str | None = None,
    outputs: Names | None = None,
    inputs: Names | None = None,
    **options: Unpack[LoadOptions],
) -> Model:
    """Reads a model in any format, from a path or from the bytes of its file.

    Args:
        signature: The entry point that a call runs; by default serving_default, else the first.
        outputs: The outputs or inner tensors to return, in this order; by default the signature's.
        inputs: Nodes of a TensorFlow graph that become inputs.
        options: The flags of `tensmith run`, such as `threads=2`.
    """
    check_keywords(options, [*LoadOptions.__annotations__, "signature", "outputs", "inputs"])
    loaded = Model(Instance(open_model(model, options), options), _selection(signature, outputs, inputs))
    try:
        loaded._open()
    except Error:
        # The other signatures are of use even if there is no default, or it cannot run. A call raises this again.
        if signature or outputs or inputs or not _has_several_signatures(loaded):
            raise
    return loaded


def _has_several_signatures(model: Model) -> bool:
    try:
        return len(model.signatures) > 1
    except Error:
        return False
