"""Writes a graph in each format directly, since the frameworks take minutes over one of 50,000 nodes.

The input is called x, and node N is called nN.
"""

import json
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import h5py
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from bench.cases import Array
from bench.scaling.graphs import Graph


def name_of(node: int) -> str:
    return f"n{node}" if node else "x"


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def proto_field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def write_graphdef(graph: Graph, file: Path) -> None:
    floats, integers = proto_field(6, 1), proto_field(6, 3)
    parts = [proto_field(4, proto_field(1, 1000))]

    def shape(sizes: Sequence[int]) -> bytes:
        return b"".join(proto_field(2, proto_field(1, size)) for size in sizes)

    def add(name: str, op: str, inputs: Sequence[str], **attributes: bytes) -> str:
        fields = [proto_field(1, name), proto_field(2, op), *(proto_field(3, source) for source in inputs)]
        fields += [proto_field(5, proto_field(1, key) + proto_field(2, value)) for key, value in attributes.items()]
        parts.append(proto_field(1, b"".join(fields)))
        return name

    def constant(name: str, values: Array) -> str:
        real = values.dtype == np.float32
        tensor = proto_field(1, 1 if real else 3) + proto_field(2, shape(values.shape))
        tensor += proto_field(4, values.tobytes())
        return add(name, "Const", [], dtype=floats if real else integers, value=proto_field(8, tensor))

    matrices = [constant(f"w{index}", matrix) for index, matrix in enumerate(graph.matrices)]
    for index, node in enumerate(graph.nodes):
        name, inputs = name_of(index), [name_of(source) for source in node.inputs]
        if node.kind == "input":
            add(name, "Placeholder", [], dtype=floats, shape=proto_field(7, shape((1, node.width))))
        elif node.kind == "dense":
            add(name, "MatMul", [*inputs, matrices[node.matrix]], T=floats)
        elif node.kind == "concat":
            axis = constant(f"{name}/axis", np.array(1, np.int32))
            add(name, "ConcatV2", [*inputs, axis], T=floats, N=proto_field(3, len(inputs)))
        elif node.kind == "slice":
            begin = constant(f"{name}/begin", np.array([0, node.start], np.int32))
            size = constant(f"{name}/size", np.array([1, node.width], np.int32))
            add(name, "Slice", [*inputs, begin, size], T=floats, Index=integers)
        else:
            add(name, {"tanh": "Tanh", "add": "AddV2", "multiply": "Mul"}[node.kind], inputs, T=floats)
    # The outputs of a GraphDef are the nodes that nothing reads.
    for position, output in enumerate(graph.outputs):
        add(f"output{position:06}", "Identity", [name_of(output)], T=floats)
    file.write_bytes(b"".join(parts))


def write_tflite(graph: Graph, file: Path) -> None:
    """The constants follow the flatbuffer, as TensorFlow writes a model of over 2 GB."""
    codes = {"tanh": "TANH", "add": "ADD", "multiply": "MUL", "dense": "FULLY_CONNECTED"}
    codes |= {"concat": "CONCATENATION", "slice": "SLICE"}
    tensors = [schema.TensorT(name=name_of(index), shape=[1, node.width]) for index, node in enumerate(graph.nodes)]
    constants: list[Array] = []

    def constant(values: Array) -> int:
        constants.append(values)
        element = schema.TensorType.FLOAT32 if values.dtype == np.float32 else schema.TensorType.INT32
        tensors.append(schema.TensorT(list(values.shape), element, len(constants), f"w{len(constants)}"))
        return len(tensors) - 1

    matrices = [constant(matrix.T) for matrix in graph.matrices]
    operators = []
    for index, node in enumerate(graph.nodes[1:], 1):
        operator = schema.OperatorT(list(codes).index(node.kind), list(node.inputs), [index])
        if node.kind == "dense":
            operator.inputs += [matrices[node.matrix], -1]
        elif node.kind == "slice":
            operator.inputs += [constant(np.array(pair, np.int32)) for pair in ([0, node.start], [1, node.width])]
        elif node.kind == "concat":
            operator.builtinOptionsType = schema.BuiltinOptions.ConcatenationOptions
            operator.builtinOptions = schema.ConcatenationOptionsT(axis=1)
        operators.append(operator)

    # No table takes as much as this.
    first = end = 256 * (len(tensors) + len(operators) + 4)
    buffers = [schema.BufferT()]
    for values in constants:
        buffers.append(schema.BufferT(offset=end, size=values.nbytes))
        end += -(-values.nbytes // 16) * 16
    numbers = [getattr(schema.BuiltinOperator, code) for code in codes.values()]
    model = schema.ModelT(version=3, buffers=buffers)
    model.operatorCodes = [schema.OperatorCodeT(number, builtinCode=number) for number in numbers]
    model.subgraphs = [schema.SubGraphT(tensors, [0], graph.outputs, operators)]
    builder = flatbuffers.Builder(first)
    builder.Finish(model.Pack(builder), b"TFL3")
    with file.open("wb") as stream:
        stream.write(builder.Output())
        for buffer, values in zip(buffers[1:], constants, strict=True):
            stream.seek(buffer.offset)
            stream.write(np.ascontiguousarray(values).data)
        stream.write(bytes(16))


def write_stablehlo(graph: Graph, file: Path) -> None:
    types = [f"tensor<1x{node.width}xf32>" for node in graph.nodes]
    matrix_types = ["tensor<{}x{}xf32>".format(*matrix.shape) for matrix in graph.matrices]
    results = ", ".join(types[output] for output in graph.outputs)
    lines = [f"func.func @main(%x: {types[0]}) -> ({results}) {{"]
    for index, matrix in enumerate(graph.matrices):
        lines.append(f'%w{index} = stablehlo.constant dense<"0x{matrix.tobytes().hex()}"> : {matrix_types[index]}')
    for index, node in enumerate(graph.nodes[1:], 1):
        inputs = ", ".join(f"%{name_of(source)}" for source in node.inputs)
        given = ", ".join(types[source] for source in node.inputs)
        if node.kind == "dense":
            op = f"dot_general {inputs}, %w{node.matrix}, contracting_dims = [1] x [0]"
            op += f" : ({given}, {matrix_types[node.matrix]}) ->"
        elif node.kind == "concat":
            op = f"concatenate {inputs}, dim = 1 : ({given}) ->"
        elif node.kind == "slice":
            op = f"slice {inputs} [0:1, {node.start}:{node.start + node.width}] : ({given}) ->"
        else:
            op = f"{node.kind} {inputs} :"
        lines.append(f"%{name_of(index)} = stablehlo.{op} {types[index]}")
    lines.append(f"return {', '.join(f'%{name_of(output)}' for output in graph.outputs)} : {results}\n}}\n")
    file.write_text("\n".join(lines))


def write_keras(graph: Graph, file: Path) -> None:
    """The batch is free. There are no slices, and no two layers share a matrix."""

    def symbol(node: int) -> dict[str, Any]:
        config = {"shape": [None, graph.nodes[node].width], "dtype": "float32", "keras_history": [name_of(node), 0, 0]}
        return {"class_name": "__keras_tensor__", "config": config}

    entries = []
    for index, node in enumerate(graph.nodes):
        kinds: dict[str, tuple[str, dict[str, Any]]] = {
            "input": ("InputLayer", {"batch_shape": [None, node.width]}),
            "dense": ("Dense", {"units": node.width, "activation": "linear", "use_bias": False}),
            "tanh": ("Activation", {"activation": "tanh"}),
            "concat": ("Concatenate", {"axis": -1}),
        }
        kind, config = kinds.get(node.kind, (node.kind.title(), {}))
        given = [symbol(source) for source in node.inputs]
        calls: list[object] = (
            [{"args": given if node.kind in ("dense", "tanh") else [given], "kwargs": {}}] if given else []
        )
        entry = {"module": "keras.layers", "class_name": kind, "name": name_of(index), "inbound_nodes": calls}
        entries.append(entry | {"config": config | {"name": name_of(index), "dtype": "float32"}})
    ports = {"input_layers": ["x", 0, 0], "output_layers": [[name_of(output), 0, 0] for output in graph.outputs]}
    description = {"class_name": "Functional", "config": {"name": "model", "layers": entries} | ports}

    weights = file.with_suffix(".h5")
    with h5py.File(weights, "w") as store:
        for index, matrix in enumerate(graph.matrices):
            store[f"layers/dense{f'_{index}' if index else ''}/vars/0"] = matrix
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "3.16.0"}))
        archive.writestr("config.json", json.dumps(description))
        archive.write(weights, "model.weights.h5")
    weights.unlink()


# By format: the file's name, and what writes it.
WRITERS: dict[str, tuple[str, Callable[[Graph, Path], None]]] = {
    "graphdef": ("model.pb", write_graphdef),
    "tflite": ("model.tflite", write_tflite),
    "mlir": ("model.mlir", write_stablehlo),
    "keras": ("model.keras", write_keras),
}
