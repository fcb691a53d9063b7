"""Stands in for `ai_edge_litert.interpreter`, `tflite_runtime.interpreter` and `tf.lite.Interpreter`."""

import enum
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tensmith import _native
from tensmith._arrays import Array
from tensmith._instance import open_model
from tensmith.errors import Error
from tensmith.lite._graph import Graph
from tensmith.lite._tables import read_tables
from tensmith.options import PathLike

_MOST_THREADS = 256


class OpResolverType(enum.Enum):
    """All give the same: compiled code whose quantised results are those of the reference kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: Mapping[str, object] | None = None) -> NoReturn:
    """Raises what LiteRT does for a delegate that has no device, so that a script can fall back to the processor."""
    raise ValueError(f"Failed to load delegate from {library}: Tensmith compiles for the CPU, and takes no delegates")


class Interpreter:
    """Runs a .tflite model through TFLite's interface. One serves one thread at a time.

    `allocate_tensors` compiles. The experimental arguments that tune delegates have no effect.
    """

    def __init__(
        self,
        model_path: PathLike | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: enum.Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        # TensorFlow's and LiteRT's own enumerations are taken too.
        if getattr(experimental_op_resolver_type, "name", None) not in OpResolverType.__members__:
            raise ValueError(f"{experimental_op_resolver_type!r} is not an OpResolverType")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads must be an int of at least 1, but is {num_threads!r}")
        if model_path and model_content:
            raise ValueError("give only one of model_path and model_content")
        if isinstance(model_content, str):
            raise TypeError("model_content must be bytes, but is a str; a path goes in model_path")
        source = model_content or (model_path.decode() if isinstance(model_path, bytes) else model_path)
        if not source:
            raise ValueError("give model_path or model_content")
        if experimental_delegates:
            warnings.warn("Tensmith compiles for the CPU, and ignores delegates", RuntimeWarning, stacklevel=2)
        try:
            self._model = open_model(source, {"threads": min(int(num_threads or 1), _MOST_THREADS)})
            tables, self._signatures = read_tables(self._model)
        except Error as error:
            raise ValueError(str(error)) from error
        self._graphs = [
            Graph(self._model, number, table, experimental_preserve_all_tensors) for number, table in enumerate(tables)
        ]
        self._main = self._graphs[0]
        self._storage = self._main.storage
        self._views = _native.Views()
        self.experimental_compress_quantization_zero_points = experimental_compress_quantization_zero_points

    def allocate_tensors(self) -> None:
        """Compiles for the present shapes of the inputs, unless that is done."""
        if self._views.any():
            self._refuse_views()
        self._allocate(self._main)

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        """Changes an input's shape; if `strict`, only in its free dimensions. Call `allocate_tensors` next."""
        if self._views.any():
            self._refuse_views()
        shape = np.array(tensor_size, np.int32)
        if shape.ndim != 1:
            raise ValueError(f"a shape must be a list of sizes, but is given {tensor_size!r}")
        self._main.resize(input_index, [int(size) for size in shape], strict)

    def set_tensor(self, tensor_index: int, value: object) -> None:
        """Copies a value, which must have the tensor's type and shape."""
        if not self._storage.write(tensor_index, value):
            self._main.assign(tensor_index, value)

    def invoke(self) -> None:
        """Runs the first subgraph, without the GIL."""
        if self._views.any():
            self._refuse_views()
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of an input, an output or a constant; or of any result, if all tensors are preserved."""
        array = self._storage.read(tensor_index) if subgraph_index == 0 else None
        return self._graph(subgraph_index).copy(tensor_index) if array is None else array

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor. Keep the function; no view may be alive during `invoke`."""

        def view() -> Array:
            array = self._main.array(tensor_index)
            return self._views.of(array) if array.ndim else self._main.copy(tensor_index)

        return view

    def reset_all_variables(self) -> None:
        """Clears the state of recurrent layers. As in LiteRT, this does not concern resource variables."""
        self._reset(self._main)

    def get_input_details(self) -> list[dict[str, Any]]:
        return self._details(self._main, self._main.table.inputs)

    def get_output_details(self) -> list[dict[str, Any]]:
        return self._details(self._main, self._main.table.outputs)

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        graph = self._graph(subgraph_index)
        return self._details(graph, range(len(graph.table.tensors)))

    def num_subgraphs(self) -> int:
        return len(self._graphs)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        return {
            key: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for key, signature in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The key can be left out if there is one signature."""
        if signature_key is None and len(self._signatures) == 1:
            (signature_key,) = self._signatures
        return SignatureRunner(self, signature_key)

    # The next three are private in LiteRT too, but many scripts call them.
    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {"inputs": dict(signature.inputs), "outputs": dict(signature.outputs)}
            for key, signature in self._signatures.items()
        }

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> dict[str, Any]:
        return self._details(self._graph(subgraph_index), [int(tensor_index)])[0]

    def _get_ops_details(self) -> list[dict[str, Any]]:
        table = self._main.table

        def types(indices: list[int]) -> list[type]:
            return [table.tensors[index].numpy_type for index in indices if index >= 0]

        return [
            {
                "index": position,
                "op_name": op.name,
                "inputs": np.array(op.inputs, np.int32),
                "outputs": np.array(op.outputs, np.int32),
                "operand_types": types(op.inputs),
                "result_types": types(op.outputs),
            }
            for position, op in enumerate(table.ops)
        ]

    def _graph(self, index: int) -> Graph:
        if not 0 <= index < len(self._graphs):
            raise ValueError(f"Invalid subgraph index {index}: the model has {len(self._graphs)}")
        return self._graphs[index]

    def _details(self, graph: Graph, indices: Sequence[int]) -> list[dict[str, Any]]:
        details = [graph.details(index) for index in indices]
        if self.experimental_compress_quantization_zero_points:
            for parameters in (each["quantization_parameters"] for each in details):
                if len(set(parameters["zero_points"])) == 1:
                    parameters["zero_points"] = parameters["zero_points"][:1]
        return details

    def _allocate(self, graph: Graph) -> None:
        if not graph.allocated:
            graph.allocate()
            self._reset(graph)

    def _reset(self, graph: Graph) -> None:
        if any(tensor.is_variable for tensor in graph.table.tensors):
            _native.tflite_reset_variables(self._model)

    def _refuse_views(self) -> NoReturn:
        raise RuntimeError(
            "There is at least 1 reference to internal data: an array from tensor() is still alive. Keep the function "
            "that tensor() returns instead, or use get_tensor()"
        )


class SignatureRunner:
    """Runs one signature on inputs by name, resizing and allocating as needed."""

    def __init__(self, interpreter: Interpreter | None = None, signature_key: str | None = None) -> None:
        if interpreter is None:
            raise ValueError("a SignatureRunner needs an interpreter")
        if signature_key is None or signature_key not in interpreter._signatures:
            raise ValueError(f"Invalid signature_key {signature_key!r}: the model has {list(interpreter._signatures)}")
        self._interpreter = interpreter
        self._signature = interpreter._signatures[signature_key]
        self._graph = interpreter._graphs[self._signature.subgraph]

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        graph, indices = self._graph, self._signature.inputs
        if inputs.keys() != indices.keys():
            raise ValueError(f"the signature takes the inputs {list(indices)}, but is given {list(inputs)}")
        if not all(graph.storage.write(indices[name], value) for name, value in inputs.items()):
            for name, value in inputs.items():
                graph.resize(indices[name], np.shape(value), strict=False)
            self._interpreter._allocate(graph)
            for name, value in inputs.items():
                graph.assign(indices[name], value)
        elif not inputs:
            self._interpreter._allocate(graph)
        graph.invoke()
        return {name: graph.copy(index) for name, index in self._signature.outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return self._details(self._signature.inputs)

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return self._details(self._signature.outputs)

    def _details(self, indices: dict[str, int]) -> dict[str, dict[str, Any]]:
        return dict(zip(indices, self._interpreter._details(self._graph, list(indices.values())), strict=True))
