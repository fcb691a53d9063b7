"""The corners of the GraphDef format, in graphs that are written as text, and files that are faulty."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow
FLOAT = {"T": "type: DT_FLOAT"}
X = np.array([1, -2, 3], np.float32)


def node(name, op, *inputs, **attributes):
    fields = [f'input: "{tensor}"' for tensor in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
    return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}\n'


def dims(*sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def placeholder(name, *sizes, dtype="DT_FLOAT"):
    return node(name, "Placeholder", dtype=f"type: {dtype}", shape=f"shape {{ {dims(*sizes)} }}")


def constant(name, dtype, sizes, values=""):
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims(*sizes)} }} {values} }}"
    return node(name, "Const", dtype=f"type: {dtype}", value=tensor)


def graph(tensmith, *parts):
    return tensmith.write("graph.pbtxt", "".join(parts))


def interface(tensmith, model, *flags):
    [signature] = tensmith.json("show", model, *flags)["signatures"]
    return [[port["name"] for port in signature[side]] for side in ("inputs", "outputs")]


CHAIN = placeholder("x", -1) + node("neg", "Neg", "x", **FLOAT) + node("y", "Square", "neg", **FLOAT)
HALVES = constant("axis", "DT_INT32", []) + node("split", "Split", "axis", "x", num_split="i: 2", **FLOAT)

CONSTANTS = [
    ("DT_FLOAT", [4], "float_val: [1, 2]", np.array([1, 2, 2, 2], np.float32)),
    ("DT_FLOAT", [600], "float_val: 7", np.full(600, 7, np.float32)),
    ("DT_INT64", [2], "", np.zeros(2, np.int64)),
    ("DT_HALF", [2], "half_val: [15360, 49152]", np.array([1, -2], np.float16)),
    ("DT_BFLOAT16", [], "half_val: 16256", np.float32(1)),
    ("DT_COMPLEX64", [3], "scomplex_val: [1, 2, 3, 4]", np.array([1 + 2j, 3 + 4j, 3 + 4j], np.complex64)),
    ("DT_INT8", [2], "int_val: [-3, 4]", np.array([-3, 4], np.int8)),
    ("DT_QUINT8", [2], "int_val: 200", np.array([200, 200], np.uint8)),
    ("DT_UINT64", [1], "uint64_val: 18446744073709551615", np.array([2**64 - 1], np.uint64)),
    ("DT_BOOL", [3], r'tensor_content: "\000\001\002"', np.array([False, True, True])),
    ("DT_BOOL", [9], "bool_val: true", np.full(9, True)),
    ("DT_STRING", [3], 'string_val: ["a", "bc"]', np.array([b"a", b"bc", b"bc"])),
    ("DT_STRING", [2], r'tensor_content: "\001\002abc"', np.array([b"a", b"bc"])),
    ("DT_DOUBLE", [0, 2], "", np.zeros((0, 2))),
]


@pytest.mark.parametrize("copy", [None, "copy.pb", "copy.pbtxt", "copy.mlir"])
def test_constants_in_every_encoding(tensmith, copy):
    model = graph(tensmith, *(constant(f"c{index}", *row[:3]) for index, row in enumerate(CONSTANTS)))
    if copy:
        tensmith("convert", model, "-o", copy)
    for got, row in zip(tensmith.outputs(copy or model), CONSTANTS, strict=True):
        np.testing.assert_array_equal(got, row[3], strict=True)


def test_text_as_people_save_it(tensmith):
    lines = reversed(CHAIN.replace('op: "Neg"', 'op: "Neg" device: "/GPU:7" newer_field { a: 1 }').splitlines())
    (tensmith.folder / "graph.txt").write_bytes("\ufeff# A comment\r\n".encode() + "\r\n".join(lines).encode())
    np.testing.assert_array_equal(tensmith.outputs("graph.txt", x=X)[0], X**2)


def test_unknown_attributes_and_reference_types(tensmith):
    model = graph(tensmith, placeholder("x", 3), node("y", "Neg", "x", T="type: DT_FLOAT_REF", colour="type: 77"))
    np.testing.assert_array_equal(tensmith.outputs(model, x=X)[0], -X)


def test_an_empty_shape_was_once_unknown(tensmith):
    body = placeholder("x") + node("y", "Neg", "x", **FLOAT)
    np.testing.assert_array_equal(tensmith.outputs(graph(tensmith, body, "versions { producer: 21 }"), x=X)[0], -X)
    assert "scalar" in tensmith.error("run", graph(tensmith, body, "versions { producer: 22 }"), "--output-dir=o", x=X)


def test_inputs_and_outputs_are_found(tensmith):
    saver = constant("file", "DT_STRING", []) + node("saved", "Identity", "file", "^save", T="type: DT_STRING")
    saver += node("save", "SaveV2", "file", "file", "file", "x", dtypes="list { type: DT_FLOAT }")
    summary = node("summary", "HistogramSummary", "file", "y", **FLOAT)
    model = graph(tensmith, placeholder("unused"), CHAIN, HALVES, saver, summary, constant("spare", "DT_INT32", []))
    assert interface(tensmith, model) == [["x"], ["y", "split", "split:1"]]


def test_an_unknown_op_can_be_fed_past(tensmith):
    body = placeholder("bytes", dtype="DT_STRING") + node("decode", "MyDecoder", "bytes")
    model = graph(tensmith, body, node("y", "Neg", "decode:1", T="type: DT_INT32"))
    assert "MyDecoder" in tensmith.error("run", model, "--output-dir=o", bytes=np.array(b"a"))
    np.testing.assert_array_equal(tensmith.outputs(model, **{"decode:1": np.int32(4)})[0], np.int32(-4), strict=True)


@pytest.mark.parametrize("copy", ["copy.pb", "copy.mlir"])
@pytest.mark.parametrize("last", ["split", "x"])
def test_a_cut_keeps_its_names_and_order(tensmith, copy, last):
    model = graph(tensmith, CHAIN, HALVES, node("sum", "AddV2", "split", "split:1", **FLOAT))
    outputs = ["y", "sum", "neg", last]
    tensmith("convert", model, "-o", copy, "--shape=x=4", "--shape=split:1=2", *(f"--output={o}" for o in outputs))
    assert interface(tensmith, copy)[1] == outputs
    x = np.arange(4, dtype=np.float32)
    got = tensmith.outputs(copy, x=x, **{"split:1": X[:2]})
    for result, want in zip(got, [x**2, x[:2] + X[:2], -x, x if last == "x" else x[:2]], strict=True):
        np.testing.assert_array_equal(result, want)


def test_text_is_cut_too(tensmith):
    tensmith("convert", graph(tensmith, CHAIN), "-o", "graph.mlir")
    tensmith("convert", "graph.mlir", "-o", "cut.pbtxt", "--output=neg", "--shape=x=3")
    text = (tensmith.folder / "cut.pbtxt").read_text()
    assert "Square" not in text
    assert "size: 3" in text
    np.testing.assert_array_equal(tensmith.outputs("cut.pbtxt", x=X)[0], -X)


def test_unknown_fields_and_devices_are_kept(tensmith):
    tensmith("convert", graph(tensmith, CHAIN.replace('op: "Neg"', 'op: "Neg" device: "/GPU:7"')), "-o", "a.pb")
    field = b"\xfa\x01\x05newer"
    (tensmith.folder / "b.pb").write_bytes((tensmith.folder / "a.pb").read_bytes() + field)
    tensmith("convert", "b.pb", "-o", "c.pb")
    assert (tensmith.folder / "c.pb").read_bytes() == (tensmith.folder / "b.pb").read_bytes()
    assert b"/GPU:7" in (tensmith.folder / "c.pb").read_bytes()


def test_functions_count_within_named_outputs(tensmith):
    body = constant("k", "DT_INT32", [], "int_val: 2") + node("top", "TopKV2", "a", "k:output:0", **FLOAT)
    body += node("each", "Unpack", "top:indices:0", num="i: 2", T="type: DT_INT32")
    signature = 'name: "second" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_INT32 }'
    function = f"signature {{ {signature} }} {body.replace('node {', 'node_def {')}"
    library = f'library {{ function {{ {function} ret {{ key: "b" value: "each:output:1" }} }} }}'
    model = graph(tensmith, library, placeholder("x", 3), node("y", "second", "x"))
    tensmith("convert", model, "-o", "copy.pb")
    assert tensmith.outputs(model, x=X) == tensmith.outputs("copy.pb", x=X) == [0]


def test_an_error_gives_the_line_of_python(tensmith):
    files = 'files: ["main.py", "net.py", "lib/tensorflow/python/framework/ops.py"]'
    frames = " ".join(f"file_line_cols {{ file_index: {index} line: {index + 11} }}" for index in range(3))
    debug = f'debug_info {{ {files} traces {{ key: "y@" value {{ {frames} }} }} }}'
    model = graph(
        tensmith, placeholder("x", 3), constant("c", "DT_FLOAT", [2]), node("y", "Mul", "x", "c", **FLOAT), debug
    )
    assert tensmith.error("run", model, "--output-dir=o", x=X).startswith("node 'y' (Mul) at net.py:12: ")


SWITCHED = placeholder("p", dtype="DT_BOOL") + placeholder("x", 3) + node("switch", "Switch", "x", "p", **FLOAT)


def test_a_result_in_a_branch_needs_that_branch(tensmith, engine):
    model = graph(tensmith, SWITCHED, node("y", "Neg", "switch:1", **FLOAT))
    np.testing.assert_array_equal(tensmith.outputs(model, engine, x=X, p=True)[0], -X)
    assert "branch that was not taken" in tensmith.error("run", model, engine, "--output-dir=o", x=X, p=False)


FAULTS = {
    "graph.pbtxt:2:24: ": placeholder("x") + 'node { name: "y" input 3 }',
    "two nodes have the name 'x'": CHAIN + placeholder("x"),
    "node 'y' (Square): there is no node named 'nag'; did you mean 'neg'?": CHAIN.replace('input: "neg', 'input: "nag'),
    "there is no 'neg:2': that node has 1 output": CHAIN.replace('input: "neg', 'input: "neg:2'),
    "it depends on itself": CHAIN.replace('input: "x', 'input: "neg'),
    "node 'y' (AddV2): it takes 2 inputs, but has 1": CHAIN.replace("Square", "AddV2"),
    "its input 'x' must be float32, but 'i' is int32": constant("i", "DT_INT32", []) + node("y", "Neg", "i", **FLOAT),
    "node 'y' (Neg): it needs the attribute 'T'": placeholder("x") + node("y", "Neg", "x"),
    "needs 8 bytes, but has 3": constant("c", "DT_FLOAT", [2], 'tensor_content: "abc"'),
    "a constant needs a known shape": constant("c", "DT_FLOAT", [-1]),
    "node 'c' (Const)": constant("c", "DT_FLOAT", [1 << 30, 1 << 30]),
    "must be a number from 0 to 65536": placeholder("x") + node("y", "Unpack", "x", num=f"i: {1 << 40}", **FLOAT),
    "library has no function 'gone'": node(
        "y", "PartitionedCall", Tin="list {}", Tout="list { type: DT_FLOAT }", f='func { name: "gone" }'
    ),
    "name one with --output": node("nothing", "NoOp"),
    "node 'y' (MatrixBandPart): there is no axis -2 in a tensor of rank 0": constant("x", "DT_FLOAT", [])
    + constant("n", "DT_INT64", [])
    + node("y", "MatrixBandPart", "x", "n", "n", **FLOAT),
    "node 'y' (FFTND): the axes [0, 0] must be distinct": placeholder("x", 4, dtype="DT_COMPLEX64")
    + constant("lengths", "DT_INT32", [2], "int_val: 4")
    + constant("axes", "DT_INT32", [2])
    + node("y", "FFTND", "x", "lengths", "axes"),
    "node 'y' (Exit): it is not inside a loop": placeholder("x") + node("y", "Exit", "x", **FLOAT),
    "it is inside the loop 'loop'": placeholder("x") + node("y", "Enter", "x", frame_name='s: "loop"', **FLOAT),
    "its branch is never taken": SWITCHED + node("y", "AddV2", "switch", "switch:1", **FLOAT),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faulty_graphs(tensmith, cause):
    assert cause in tensmith.error("show", graph(tensmith, FAULTS[cause]))


def test_a_truncated_file(tensmith):
    tensmith("convert", graph(tensmith, CHAIN), "-o", "whole.pb")
    (tensmith.folder / "part.pb").write_bytes((tensmith.folder / "whole.pb").read_bytes()[:50])
    assert (
        tensmith.error("show", "part.pb") == "'part.pb' (50 bytes) is not a whole GraphDef: it is truncated or damaged"
    )
