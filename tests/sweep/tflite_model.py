"""Describes small TFLite graphs in Python, and packs any number of them into one model."""

import copy
from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

ACTIVATIONS = schema.ActivationFunctionType
PADDINGS = schema.Padding


@dataclass(eq=False)
class Tensor:
    """`dtype` is NumPy's name, "string" or "int4". A result needs no shape: TensorFlow's run supplies it."""

    dtype: str
    shape: tuple | None = None
    data: np.ndarray | None = None
    role: str = "result"
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    # The axes that the shape signature leaves free.
    free: tuple = ()
    # SparsityParametersT, for a constant whose `data` holds only the stored values.
    sparsity: object = None


def _holding(role, data, dtype, quantization):
    data = np.asarray(data, {"int4": "int8", "string": "S"}.get(dtype, dtype))
    dtype = dtype or ("string" if data.dtype.kind == "S" else data.dtype.name)
    return Tensor(dtype, data.shape, data, role, **quantization)


def fed(data, dtype=None, **quantization):
    """An input of the model, with the values that it is fed."""
    return _holding("input", data, dtype, quantization)


def constant(data, dtype=None, **quantization):
    return _holding("constant", data, dtype, quantization)


def sparse_constant(dense, block, index_type):
    """Rows are dense and columns compressed, in blocks of `block`."""
    blocks = dense.reshape(dense.shape[0] // block[0], block[0], -1, block[1]).transpose(0, 2, 1, 3)
    kept = blocks.any(axis=(2, 3))
    levels = [schema.DimensionMetadataT() for _ in range(4)]
    levels[0].denseSize, levels[2].denseSize, levels[3].denseSize = len(blocks), *block
    levels[1].format = schema.DimensionType.SPARSE_CSR
    for name, values in (("arraySegments", np.cumsum([0, *kept.sum(1)])), ("arrayIndices", np.nonzero(kept)[1])):
        vector = getattr(schema, f"{index_type}VectorT")()
        vector.values = values.tolist()
        setattr(levels[1], name, vector)
        setattr(levels[1], f"{name}Type", getattr(schema.SparseIndexVector, f"{index_type}Vector"))
    tensor = constant(blocks[kept].ravel(), sparsity=schema.SparsityParametersT())
    tensor.shape = dense.shape
    tensor.sparsity.traversalOrder, tensor.sparsity.blockMap, tensor.sparsity.dimMetadata = [0, 1, 2, 3], [0, 1], levels
    return tensor


def variable(shape, dtype, **quantization):
    """State that an op updates in place, as an LSTM's."""
    return Tensor(dtype, tuple(shape), role="variable", **quantization)


def result(dtype, shape=None, **quantization):
    return Tensor(dtype, shape, **quantization)


def random_values(rng, shape, dtype):
    """Integers of up to 16 bits over their whole range, wider ones up to 1000, and normal floats."""
    if dtype == "bool":
        return rng.random(shape) < 0.5
    if dtype == "int4":
        return rng.integers(-7, 8, shape, "int8")
    if np.dtype(dtype).kind not in "iu":
        return np.asarray(rng.standard_normal(shape), dtype)
    limits = np.iinfo(dtype)
    low, high = (limits.min, limits.max) if limits.bits <= 16 else (max(limits.min, -1000), 1000)
    return np.asarray(rng.integers(low, high + 1, shape), dtype)


def sample(rng, shape, dtype="float32", free=False):
    """An input of random values. `free` is True for all of its axes, or lists some."""
    values = (
        rng.choice([b"", b"a", b"b\0c", b"longer"], shape) if dtype == "string" else random_values(rng, shape, dtype)
    )
    return fed(values, dtype, free=tuple(range(len(shape))) if free is True else free or ())


def sizes(values, dtype="int32"):
    """A constant operand that gives axes, positions or a shape."""
    return constant(values, dtype)


def options(table, **fields):
    """An options table of the schema, such as options("Conv2D", strideH=2)."""
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        if not hasattr(made, name):
            raise AttributeError(f"{table}Options has no field {name}; it has {', '.join(vars(made))}")
        setattr(made, name, value)
    return made


def tensor_type(dtype):
    return getattr(schema.TensorType, dtype.upper())


@dataclass
class Op:
    """`code` names a builtin op, or else a custom one, whose `options` are bytes. An input of None is left out."""

    code: str
    inputs: list
    outputs: list
    options: object = None
    version: int = 1
    intermediates: list = field(default_factory=list)


@dataclass(eq=False)
class Graph:
    """A subgraph. As the value of an option, it stands for its own index."""

    inputs: list
    ops: list
    outputs: list


def tensors_of(ops):
    """Each tensor once, in the order of first use."""
    used = (tensor for op in ops for tensor in (*op.inputs, *op.outputs, *op.intermediates))
    return list(dict.fromkeys(tensor for tensor in used if tensor is not None))


def inputs_of(ops):
    return [tensor for tensor in tensors_of(ops) if tensor.role == "input"]


def _stored_bytes(tensor):
    values = tensor.data.ravel()
    if tensor.dtype == "int4":
        nibbles = np.pad(values, (0, values.size % 2)).view("uint8") & 15
        return (nibbles[0::2] | nibbles[1::2] << 4).tobytes()
    if tensor.dtype == "string":
        offsets = 4 * (values.size + 2) + np.cumsum([0, *map(len, values)])
        return np.array([values.size, *offsets], "<i4").tobytes() + b"".join(values)
    return values.tobytes()


def _tensor_table(tensor, name, buffers):
    table = schema.TensorT()
    table.name, table.type, table.shape = name, tensor_type(tensor.dtype), list(tensor.shape or ())
    table.isVariable, table.hasRank = tensor.role == "variable", tensor.shape is not None
    table.sparsity = tensor.sparsity
    if tensor.free:
        table.shapeSignature = [-1 if axis in tensor.free else size for axis, size in enumerate(tensor.shape)]
    if tensor.role == "constant":
        table.buffer = len(buffers)
        buffers.append(schema.BufferT())
        buffers[-1].data = np.frombuffer(_stored_bytes(tensor), "uint8")
    if tensor.scale is not None:
        table.quantization = quantization = schema.QuantizationParametersT()
        quantization.scale = np.atleast_1d(tensor.scale).astype("float32")
        quantization.zeroPoint = np.broadcast_to(tensor.zero_point, quantization.scale.shape).astype("int64")
        quantization.quantizedDimension = tensor.axis
    return table


def _code_table(name, version):
    table = schema.OperatorCodeT()
    table.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    table.deprecatedBuiltinCode, table.version = min(table.builtinCode, 127), version
    if table.builtinCode == schema.BuiltinOperator.CUSTOM:
        table.customCode = name
    return table


def _position(item, items):
    if item not in items:
        items.append(item)
    return items.index(item)


def _operator_table(op, codes, graphs, positions):
    table = schema.OperatorT()
    table.opcodeIndex = _position((op.code, op.version), codes)
    table.inputs, table.outputs, table.intermediates = (
        [positions.get(tensor, -1) for tensor in tensors] for tensors in (op.inputs, op.outputs, op.intermediates)
    )
    if isinstance(op.options, bytes | bytearray):
        table.customOptions = list(op.options)
    elif op.options is not None:
        stored = copy.copy(op.options)
        for name, value in vars(op.options).items():
            if isinstance(value, Graph):
                setattr(stored, name, _position(value, graphs))
            elif isinstance(value, list) and value and isinstance(value[0], Graph):
                setattr(stored, name, [_position(graph, graphs) for graph in value])
        kind = type(stored).__name__.removesuffix("T")
        if hasattr(schema.BuiltinOptions, kind):
            table.builtinOptionsType, table.builtinOptions = getattr(schema.BuiltinOptions, kind), stored
        else:
            table.builtinOptions2Type, table.builtinOptions2 = getattr(schema.BuiltinOptions2, kind), stored
    return table


def model_table(*graphs):
    """A ModelT of these subgraphs, followed by those that their ops name. Tensor N of each is called tN."""
    graphs, codes = list(graphs), []
    model = schema.ModelT()
    model.version, model.subgraphs, model.buffers = 3, [], [schema.BufferT()]
    for graph in graphs:
        tensors = dict.fromkeys([*tensors_of(graph.ops), *graph.inputs, *graph.outputs])
        positions = {tensor: position for position, tensor in enumerate(tensors)}
        table = schema.SubGraphT()
        table.tensors = [_tensor_table(tensor, f"t{position}", model.buffers) for tensor, position in positions.items()]
        table.inputs = [positions[tensor] for tensor in graph.inputs]
        table.outputs = [positions[tensor] for tensor in graph.outputs]
        table.operators = [_operator_table(op, codes, graphs, positions) for op in graph.ops]
        model.subgraphs.append(table)
    model.operatorCodes = [_code_table(*code) for code in codes]
    return model


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def pack(ops, outputs):
    """The bytes of a model whose inputs are inputs_of(ops)."""
    return serialize(model_table(Graph(inputs_of(ops), ops, outputs)))
