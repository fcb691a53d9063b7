"""What a .tflite file says of its tensors, ops and signatures."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensmith import _native
from tensmith._arrays import Array, dtype_of

# Values of the schema's TensorType.
_RESOURCE, _VARIANT = 13, 14
_PACKED_BITS = {17: 4, 19: 2, 20: 4}

# The traversal order, the block map, and for each level whether it is compressed, its size, segments and indices.
Sparsity: TypeAlias = tuple[list[int], list[int], list[tuple[bool, int, list[int], list[int]]]]


def _sparsity_details(sparsity: Sparsity) -> dict[str, Any]:
    order, block_map, levels = sparsity
    details: dict[str, Any] = {"traversal_order": np.array(order, np.int32)}
    if block_map:
        details["block_map"] = np.array(block_map, np.int32)
    details["dim_metadata"] = [
        {"format": 1, "array_segments": np.array(segments, np.int32), "array_indices": np.array(indices, np.int32)}
        if compressed
        else {"format": 0, "dense_size": size}
        for compressed, size, segments, indices in levels
    ]
    return details


class Tensor(NamedTuple):
    name: str
    fetch_name: str | None
    schema_type: int
    element_type: str
    shape: list[int]
    shape_signature: list[int]
    scales: list[float]
    zero_points: list[int]
    quantized_dimension: int
    is_variable: bool
    is_constant: bool
    sparsity: Sparsity | None

    @property
    def is_handle(self) -> bool:
        return self.schema_type in (_RESOURCE, _VARIANT)

    @property
    def numpy_type(self) -> type:
        if self.is_handle:
            return np.object_
        return np.bytes_ if self.element_type == "string" else dtype_of(self.element_type).type

    def details(self, index: int, shape: list[int]) -> dict[str, Any]:
        """A shape signature is given only where a dimension is free. Otherwise it follows the present shape."""
        return {
            "name": self.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(self.shape_signature if -1 in self.shape_signature else shape, np.int32),
            "dtype": self.numpy_type,
            "quantization": (self.scales[0], self.zero_points[0]) if len(self.scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(self.scales, np.float32),
                "zero_points": np.array(self.zero_points, np.int32),
                "quantized_dimension": self.quantized_dimension if self.scales else 0,
                "block_size": 0,
            },
            "sparsity_parameters": _sparsity_details(self.sparsity) if self.sparsity else {},
        }

    def blank(self, shape: list[int]) -> Array:
        if self.element_type == "string":
            return np.full(shape, b"", object)
        return np.zeros(shape, dtype_of(self.element_type))

    def decode(self, stored: bytes) -> Array:
        """The elements of a constant. Those of a sparse one are its stored values, in a row."""
        count = int(np.prod(self.shape, dtype=np.int64))
        if self.element_type == "string":
            offsets = np.frombuffer(stored, "<i4", count + 1, offset=4)
            values = np.array([stored[offsets[at] : offsets[at + 1]] for at in range(count)], object)
        elif self.element_type == "bfloat16":
            values = (np.frombuffer(stored, "<u2").astype(np.uint32) << 16).view(np.float32)
        elif bits := _PACKED_BITS.get(self.schema_type):
            # The first element is in the lowest bits. Each moves to the top of its byte, so that its sign extends.
            lifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
            values = (np.frombuffer(stored, np.uint8)[:, None] << lifts).view(self.element_type).ravel() >> 8 - bits
        else:
            values = np.frombuffer(stored, self.element_type)
        return values[:count].reshape(self.shape) if values.size >= count else values


class Op(NamedTuple):
    name: str
    inputs: list[int]
    outputs: list[int]


class Subgraph(NamedTuple):
    signature: str | None
    inputs: list[int]
    outputs: list[int]
    tensors: list[Tensor]
    ops: list[Op]


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def read_tables(model: _native.Model) -> tuple[list[Subgraph], dict[str, Signature]]:
    """Signatures and their tensors are sorted by name, as LiteRT has them."""
    subgraph_rows, signature_rows = _native.tflite_tables(model)
    subgraphs = [
        Subgraph(key, inputs, outputs, [Tensor(*row) for row in tensors], [Op(*row) for row in ops])
        for key, inputs, outputs, tensors, ops in subgraph_rows
    ]
    signatures = {
        key: Signature(subgraph, dict(sorted(inputs.items())), dict(sorted(outputs.items())))
        for key, subgraph, inputs, outputs in sorted(signature_rows, key=lambda row: row[0])
    }
    return subgraphs, signatures
