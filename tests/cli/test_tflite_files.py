"""The corners of the TFLite format, and files that are damaged or inconsistent."""

import io
import zipfile

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.sweep.tflite_model import (
    Graph,
    Op,
    constant,
    fed,
    inputs_of,
    model_table,
    options,
    result,
    schema,
    serialize,
    sizes,
)

X = np.array([[1, -2, 3]], "float32")
WEIGHTS = np.arange(6, dtype="float32").reshape(2, 3)


def model_of(*ops):
    return model_table(Graph(inputs_of(ops), list(ops), ops[-1].outputs))


def dense():
    """Its tensors are the input, the weights, the product and the output."""
    product = result("float32", (1, 2))
    return model_of(
        Op("FULLY_CONNECTED", [fed(X), constant(WEIGHTS), None], [product], options("FullyConnected")),
        Op("GELU", [product], [result("float32", (1, 2))], options("Gelu")),
    )


def save(tensmith, model, trailer=b""):
    (tensmith.folder / "m.tflite").write_bytes(serialize(model) + trailer)
    return "m.tflite"


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def signature(key, subgraph, inputs, outputs):
    ports = [[table("TensorMap", name=name, tensorIndex=at) for name, at in side.items()] for side in (inputs, outputs)]
    return table("SignatureDef", signatureKey=key, subgraphIndex=subgraph, inputs=ports[0], outputs=ports[1])


def product_of(tensmith, name):
    return tensmith.outputs(name, "--output", "t2", t0=X)[0].tolist()


def test_a_zip_may_trail_the_model(tensmith):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("labels.txt", "cat\ndog\n")
    assert product_of(tensmith, save(tensmith, dense(), archive.getvalue())) == [[4, 10]]


@pytest.mark.parametrize("offset", [4097, (1 << 32) + 64])
def test_a_buffer_after_the_flatbuffer(tensmith, offset):
    model = dense()
    model.buffers[1] = table("Buffer", offset=offset, size=WEIGHTS.nbytes)
    name = save(tensmith, model)
    with (tensmith.folder / name).open("r+b") as file:
        file.seek(offset)  # which leaves a hole, not gigabytes
        file.write(WEIGHTS.tobytes())
    assert product_of(tensmith, name) == [[4, 10]]
    with (tensmith.folder / name).open("r+b") as file:
        file.truncate(offset + 20)
    assert f"24 bytes at offset {offset} pass the end of the file" in tensmith.error("show", name)
    (tensmith.folder / name).unlink()


def test_an_offset_of_one_is_no_offset(tensmith):
    model = dense()
    model.buffers[1].offset = 1
    assert product_of(tensmith, save(tensmith, model)) == [[4, 10]]


def test_the_code_is_the_larger_of_two_fields(tensmith):
    model = dense()
    model.operatorCodes[0].builtinCode = 0
    assert model.operatorCodes[1].deprecatedBuiltinCode < model.operatorCodes[1].builtinCode
    assert tensmith.json("show", save(tensmith, model))["ops"] == {"FULLY_CONNECTED": 1, "GELU": 1}


def test_a_free_dimension_takes_any_size(tensmith, engine):
    model = dense()
    model.subgraphs[0].tensors[0].shapeSignature = [-1, 3]
    name = save(tensmith, model)
    assert tensmith.json("show", name)["signatures"][0]["inputs"][0]["shape"] == [None, 3]
    batch = np.arange(15, dtype="float32").reshape(5, 3)
    assert np.array_equal(tensmith.outputs(name, engine, "--output", "t2", t0=batch)[0], batch @ WEIGHTS.T)


def test_a_bias_may_have_the_channel_axis_of_its_filter(tensmith):
    x = fed([[[[3, -4]]]], "int8", scale=1.0)
    taps = constant([[[[2, 2]]]], "int8", scale=[1.0, 0.5], axis=3)
    bias = constant([10, 20], "int32", scale=[1.0, 0.5], axis=3)
    settings = options("DepthwiseConv2D", strideH=1, strideW=1, depthMultiplier=1)
    model = model_of(Op("DEPTHWISE_CONV_2D", [x, taps, bias], [result("int8", x.shape, scale=1.0)], settings))
    assert tensmith.outputs(save(tensmith, model), t0=x.data)[0].ravel().tolist() == [16, 6]


def test_int4_of_odd_length_and_string_constants(tensmith):
    nibbles = constant([-8, 7, -1], "int4", scale=0.5)
    words = constant([b"", b"a\0b", b"last"])
    ops = [
        Op("DEQUANTIZE", [nibbles], [result("float32")]),
        Op("GATHER", [words, sizes([2, 1, 0])], [result("string")], options("Gather")),
    ]
    outputs = tensmith.outputs(save(tensmith, model_table(Graph([], ops, ops[0].outputs + ops[1].outputs))))
    assert [output.tolist() for output in outputs] == [[-4, 3.5, -0.5], [b"last", b"a\0b", b""]]


def counter():
    """Two signatures over one variable: `add` adds its input and returns the sum, and `peek` only reads."""

    def handle():
        return Op("VAR_HANDLE", [], [result("resource")], options("VarHandle", sharedName="total"))

    start, add, peek = handle(), handle(), handle()
    setup = Graph([], [start, Op("ASSIGN_VARIABLE", [*start.outputs, constant(100, "int32")], [])], [])
    once = Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup))
    step, before, after, seen = fed(0, "int32"), *(result("int32") for _ in range(3))
    adding = [Op("READ_VARIABLE", add.outputs, [before]), Op("ADD", [before, step], [after])]
    model = model_table(
        Graph([], [once, peek, Op("READ_VARIABLE", peek.outputs, [seen])], [seen]),
        Graph([step], [once, add, *adding, Op("ASSIGN_VARIABLE", [*add.outputs, after], [])], [after]),
    )
    model.signatureDefs = [signature("add", 1, {"step": 2}, {"sum": 3}), signature("peek", 0, {}, {"total": 1})]
    return model


def test_signatures_share_state_and_keep_both_kinds_of_name(tensmith, engine):
    name, step = save(tensmith, counter()), np.int32(7)
    assert len(tensmith.json("show", name)["variables"]) == 1
    assert tensmith.outputs(name, engine) == [100]
    assert tensmith.outputs(name, engine, "--signature=add", "--repeat=3", "--output=sum", step=step) == [121]
    assert tensmith.outputs(name, engine, "--signature=add", "--output=t3", "--output=t1", t2=step) == [107, 100]


def test_serving_default_comes_before_the_first_subgraph(tensmith):
    model = counter()
    model.signatureDefs[0].signatureKey = "serving_default"
    assert tensmith.outputs(save(tensmith, model), step=np.int32(1)) == [101]


def test_unsupported_ops_are_listed_together(tensmith):
    x, axes = fed(X), fed([1, 0], "int32")
    # The custom op's declared shape is stale, which must not hide the list behind an error in the convolution.
    steps = [result("float32", ()) for _ in range(5)]
    model = model_of(
        Op("NEG", [x], [steps[0]]),
        Op("TRANSPOSE", [steps[0], axes], [steps[1]]),
        Op("FlexDecodeJpeg", [steps[1]], [steps[2]], flexbuffers.Dumps(["DecodeJpeg"])),
        Op("CONV_2D", [steps[2], constant(np.ones((1, 1, 1, 1), "float32"))], [steps[3]], options("Conv2D")),
        Op("ABS", [steps[3]], [steps[4]]),
    )
    model.operatorCodes[-1].builtinCode = 5000
    name = save(tensmith, model)
    assert {entry["op"]: entry["reason"] for entry in tensmith.json("show", name)["unsupported"]} == {
        "TRANSPOSE": "input 1 must follow from constants and fixed shapes",
        "FlexDecodeJpeg": "",
        "CONV_2D": "its input comes from an op that is not supported",
        "BUILTIN_5000": "",
    }
    assert tensmith.error("run", name, t0=X, t2=axes.data).startswith("4 ops are not supported")
    assert np.array_equal(tensmith.outputs(name, "--output=t1", t0=X, t2=axes.data)[0], -X)


def scales(*values, **fields):
    return table("QuantizationParameters", scale=list(values), **fields)


# The part of dense() that changes, its new fields, and what the error says.
FAULTS = [
    ("model", {"version": 2}, "schema version 2, not 3"),
    ("model", {"subgraphs": []}, "no subgraphs"),
    ("model", {"signatureDefs": [signature("s", 4, {}, {})]}, "signature 's': there is no subgraph 4, only 1"),
    ("model", {"signatureDefs": [signature("s", 0, {"x": 1}, {})]}, "'x' is tensor 1, which is not an input"),
    ("graph", {"outputs": [9]}, "there is no tensor 9, only 4"),
    ("graph", {"inputs": []}, "tensor 0 ('t0'): it has no data, and is read before any op writes it"),
    ("op", {"opcodeIndex": 7}, "there is no op code 7, only 2"),
    ("op", {"inputs": [0]}, "op 0 (FULLY_CONNECTED): it takes 2 to 3 inputs, but has 1"),
    ("op", {"inputs": [0, -1]}, "node 't2' (FULLY_CONNECTED): it lacks input 1"),
    ("op", {"inputs": [0, 3]}, "tensor 3 ('t3'): it has no data"),
    ("op", {"outputs": [1]}, "it is an output of the op, but has constant data"),
    ("op", {"builtinOptions": options("FullyConnected", fusedActivationFunction=9)}, "has the unknown value 9"),
    ("weights", {"buffer": 5}, "there is no buffer 5, only 2"),
    ("weights", {"shape": [2, 4]}, "24"),
    ("weights", {"shape": [3, 2]}, "cannot reshape 1x3 (3 elements) to -1x2"),
    ("weights", {"shape": [6]}, "input 1 must have rank 2, but has the shape 6"),
    ("weights", {"shape": [2, -3]}, "the negative size -3"),
    ("weights", {"shape": [1 << 30] * 3}, "limit"),
    ("weights", {"shape": [1] * 17}, "rank 17 is past the limit of 16"),
    ("weights", {"type": 99}, "unknown element type 99"),
    ("weights", {"type": schema.TensorType.STRING}, "24 bytes are too few for 6 strings"),
    ("weights", {"type": schema.TensorType.INT32}, "float32 and int32"),
    ("weights", {"type": schema.TensorType.INT32, "quantization": scales(-1.0)}, "is not a positive number"),
    ("weights", {"type": schema.TensorType.INT32, "quantization": scales(1, 2, 3)}, "3 scales do not fit axis 0"),
    ("weights", {"sparsity": table("SparsityParameters", traversalOrder=[0, 5])}, "must visit each of 2 levels"),
    ("output", {"type": schema.TensorType.INT64}, "holds float32, but should hold int64"),
]


@pytest.mark.parametrize(("part", "fields", "message"), FAULTS)
def test_an_inconsistent_model(tensmith, part, fields, message):
    model = dense()
    graph = model.subgraphs[0]
    parts = {"model": model, "graph": graph, "op": graph.operators[0], "weights": graph.tensors[1]}
    vars(parts.get(part, graph.tensors[3])).update(fields)
    assert message in tensmith.error("run", save(tensmith, model), t0=X)


def branching(inner):
    condition = fed(True)
    settings = options("If", thenSubgraphIndex=inner, elseSubgraphIndex=inner)
    op = Op("IF", [condition, condition], [result("bool")], settings)
    return Graph([condition], [op], op.outputs)


@pytest.mark.parametrize(
    ("innermost", "depth", "message"),
    [
        (0, 1, "subgraph 0 runs itself"),
        (9, 1, "there is no subgraph 9, only 1"),
        (None, 40, "has 1099511627775 ops, which is past the limit of 2097152 ops"),
        (None, 100, "nest 100 deep, past the limit of 64"),
    ],
)
def test_subgraphs_that_cannot_be_inlined(tensmith, innermost, depth, message):
    flag = fed(True)
    graph = Graph([flag], [], [flag]) if innermost is None else innermost
    for _ in range(depth):
        graph = branching(graph)
    assert message in tensmith.error("show", save(tensmith, model_table(graph)))


def test_a_sparse_tensor_past_the_limit(tensmith):
    model = dense()
    weights = model.subgraphs[0].tensors[1]
    weights.shape, weights.sparsity = [100_000, 100_000], table("SparsityParameters", traversalOrder=[0, 1])
    assert "has 40000000000 bytes, which is past the limit" in tensmith.error("show", save(tensmith, model))


def test_damaged_custom_options(tensmith):
    inputs = [fed(np.zeros(shape, "float32")) for shape in ((1, 2, 4), (1, 2, 3), (2, 4))]
    stored = bytes(flexbuffers.Dumps({"num_classes": 3}))[:-4]
    model = model_of(Op("TFLite_Detection_PostProcess", inputs, [result("float32") for _ in range(4)], stored))
    assert f"its {len(stored)} bytes of options are not a flexbuffer map" in tensmith.error(
        "show", save(tensmith, model)
    )


def test_a_truncated_model(tensmith):
    whole = serialize(counter())
    for length in range(8, len(whole) - 8, 61):
        (tensmith.folder / "cut.tflite").write_bytes(whole[:length])
        assert tensmith.error("show", "cut.tflite").endswith(
            f"truncated or damaged: its tables do not fit in its {length} bytes"
        )


@pytest.mark.slow
@pytest.mark.parametrize("make", [dense, counter])
def test_a_changed_byte_is_never_a_signal(tensmith, make):
    whole, rng = serialize(make()), np.random.default_rng(0)
    for position in rng.choice(np.flatnonzero(list(whole)), 40, replace=False):
        changed = bytearray(whole)
        changed[position] = rng.choice([0, 1, 4, 127, 255])
        (tensmith.folder / "m.tflite").write_bytes(changed)
        done = tensmith.finish(tensmith.command("show", "m.tflite"))
        assert (done.returncode, done.stderr[:6]) in ((0, ""), (1, "error:")), f"byte {position}"
