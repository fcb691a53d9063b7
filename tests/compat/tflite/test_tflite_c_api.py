"""C programs against libtensmith_tflite, which must see what LiteRT's interpreter does."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

from tests.aot.conftest import Workshop
from tests.cli.conftest import ROOT
from tests.sweep.tflite_model import (
    Graph,
    Op,
    constant,
    fed,
    model_table,
    options,
    pack,
    result,
    schema,
    serialize,
    variable,
)

pytestmark = pytest.mark.slow
LINK = [f"-I{ROOT}/include/tensmith/compat", f"-L{ROOT}/build/lib", "-ltensmith_tflite", f"-Wl,-rpath,{ROOT}/build/lib"]
X = np.ones((1, 3), "float32")
WEIGHTS = [[10, -20, 30], [5, 0, -7]]


def layer(dtype="float32", free=()):
    scaled = {"scale": 0.02, "zero_point": 3} if dtype == "int8" else {}
    weights = constant(WEIGHTS, dtype, **({"scale": [0.01, 0.02]} if scaled else {}))
    output = result(dtype, (1, 2), free=free, **scaled)
    inputs = [fed(X, dtype, free=free, **scaled), weights, None]
    return pack([Op("FULLY_CONNECTED", inputs, [output], options("FullyConnected"))], [output])


def recurrent():
    weights = [constant(values, "float32") for values in (WEIGHTS, [[0.5, 0], [1, -1]], [1, 2])]
    op = Op("RNN", [fed(X), *weights, variable((1, 2), "float32")], [result("float32", (1, 2))], options("RNN"))
    return pack([op], op.outputs)


def strings():
    inputs = [fed([b"", b""], "string"), fed([0, 0, 0], "int32")]
    op = Op("GATHER", inputs, [result("string", (3,))], options("Gather"))
    return pack([op], op.outputs)


def unique():
    op = Op("UNIQUE", [fed(np.ones(7, "f"))], [result("float32", (1,)), result("int32", (7,))], options("Unique"))
    return pack([op], op.outputs)


def shared_outputs():
    op = Op("ADD", [fed(X), constant(X)], [result("float32", X.shape)], options("Add"))
    return pack([op], [*op.outputs, *op.inputs, *op.outputs])


def signatures():
    def ports(**indices):
        made = [schema.TensorMapT() for _ in indices]
        for port, (name, index) in zip(made, indices.items(), strict=True):
            port.name, port.tensorIndex = name, index
        return made

    ops = [
        Op(code, [fed(X, free=(0,)), fed(X[0, :1])], [result("float32", X.shape)]) for code in ("MAXIMUM", "MINIMUM")
    ]
    model = model_table(*(Graph(op.inputs, [op], op.outputs) for op in ops))
    model.signatureDefs = [schema.SignatureDefT() for _ in ops]
    for index, signature in enumerate(model.signatureDefs):
        signature.signatureKey, signature.subgraphIndex = ["larger", "smaller"][index], index
        signature.inputs, signature.outputs = ports(x=0, bound=1), ports(y=2)
    return serialize(model)


def filled(details):
    """What tour.c gives an input."""
    positions = np.arange(math.prod(details["shape"])).reshape(details["shape"])
    values, dtype = 7 * positions % 5, np.dtype(details["dtype"])
    if dtype.kind == "S":
        return np.array([b"a", b"b", b"c"])[positions % 3]
    return np.asarray(values - 2 if dtype.kind == "f" else 30 * values if dtype.itemsize == 1 else values % 2, dtype)


def encoded(array):
    if array.dtype.kind not in "SO":
        return array.tobytes().hex()
    offsets = 4 * (array.size + 2) + np.cumsum([0, *map(len, array.ravel())])
    return (np.int32([array.size, *offsets]).tobytes() + b"".join(array.ravel())).hex()


def described(step, details, value=None, name=None):
    parameters, dtype = details["quantization_parameters"], np.dtype(details["dtype"])
    return {
        "step": step,
        "name": name or details["name"],
        "type": "STRING" if dtype.kind == "S" else dtype.name.upper(),
        "shape": list(details["shape"]),
        "free": list(details["shape_signature"]) if -1 in details["shape_signature"] else [],
        "scale": pytest.approx(details["quantization"][0]),
        "zero_point": details["quantization"][1],
        "scales": pytest.approx(list(parameters["scales"])),
        "zero_points": list(parameters["zero_points"]),
        "axis": parameters["quantized_dimension"],
    } | ({} if value is None else {"data": encoded(value)})


def tour_of_litert(path, batch):
    kernels = litert.OpResolverType.BUILTIN_REF
    interpreter = litert.Interpreter(str(path), experimental_op_resolver_type=kernels)

    def run(step):
        for details in interpreter.get_input_details():
            interpreter.set_tensor(details["index"], filled(details))
        interpreter.invoke()
        return [
            described(step, each, interpreter.get_tensor(each["index"])) for each in interpreter.get_output_details()
        ]

    yield from (described("created", details) for details in interpreter.get_tensor_details())
    interpreter.allocate_tensors()
    yield from run("first") + run("second")
    interpreter.reset_all_variables()
    yield from run("reset")
    for key in interpreter.get_signature_list():
        runner = interpreter.get_signature_runner(key)
        values = runner(**{name: filled(details) for name, details in runner.get_input_details().items()})
        yield from (described(key, each, values[name], name) for name, each in runner.get_output_details().items())
        del runner
    if batch:
        first = interpreter.get_input_details()[0]
        interpreter.resize_tensor_input(first["index"], [batch, *first["shape"][1:]])
        interpreter.allocate_tensors()
        yield from (described("reallocated", details) for details in interpreter.get_output_details())
        yield from run("resized")


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    workshop = Workshop(tmp_path_factory.mktemp("tour"))
    workshop.tool(
        "clang", "-std=c99", "-Wall", "-Wpedantic", "-Werror", Path(__file__).with_name("tour.c"), *LINK, "-otour"
    )
    return workshop


@pytest.mark.parametrize(
    ("make", "batch"),
    [
        (layer, 3),
        (lambda: layer(free=(0,)), 2),
        (lambda: layer("int8"), 4),
        (recurrent, 0),
        (strings, 5),
        (unique, 0),
        (shared_outputs, 2),
        (signatures, 2),
    ],
)
def test_a_program_sees_what_litert_does(tour, make, batch):
    (tour.folder / "m.tflite").write_bytes(make())
    expected = list(tour_of_litert(tour.folder / "m.tflite", batch))
    tensors = sum(line["step"] == "created" for line in expected)
    seen = map(json.loads, tour.tool("./tour", "m.tflite", tensors, *([batch] if batch else [])).splitlines())
    assert [{key: line.get(key) for key in theirs} for line, theirs in zip(seen, expected, strict=True)] == expected


def test_layouts_mistakes_and_the_users_memory(tmp_path):
    unknown = Op("NoSuchOp", [fed(X)], [result("float32", X.shape)], b"")
    models = {"layer": layer(), "unknown": pack([unknown], unknown.outputs), "signatures": signatures()}
    for name, content in (models | {"cut": layer()[:-40]}).items():
        (tmp_path / name).write_bytes(content)
    source = r"""
    #include <tensorflow/lite/core/c/c_api_experimental.h>
    #include <tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h>
    static char said[999];
    __attribute__((format(printf, 2, 0))) static void note(void* to, const char* format, va_list arguments) {
      vsnprintf(to, sizeof said, format, arguments);
    }
    #define SAYS(failed, text) do { said[0] = 0; CHECK(failed); CHECK(strstr(said, text)); } while (0)
    static TfLiteInterpreter* create(const char* path) {
      TfLiteModel* model = TfLiteModelCreateFromFile(path);
      TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
      TfLiteXNNPackDelegateOptions threads = TfLiteXNNPackDelegateOptionsDefault();
      threads.num_threads = 2;
      TfLiteDelegate* delegate = TfLiteXNNPackDelegateCreate(&threads);
      TfLiteInterpreterOptionsAddDelegate(options, delegate);
      TfLiteInterpreterOptionsSetErrorReporter(options, note, said);
      TfLiteInterpreter* made = TfLiteInterpreterCreate(model, options);
      TfLiteInterpreterOptionsDelete(options);
      TfLiteXNNPackDelegateDelete(delegate);
      TfLiteModelDelete(model);
      return made;
    }
    int main(void) {
      CHECK(sizeof(TfLiteTensor) == 112 && offsetof(TfLiteTensor, bytes) == 40 && offsetof(TfLiteTensor, name) == 56);
      CHECK(offsetof(TfLiteTensor, is_variable) == 77 && offsetof(TfLiteTensor, quantization) == 80);
      SAYS(!TfLiteModelCreateFromFileWithErrorReporter("cut", note, said), "truncated");
      SAYS(!TfLiteModelCreateWithErrorReporter("func.func @f() {}", 17, note, said), "TFL3");
      SAYS(TfLiteInterpreterAllocateTensors(create("unknown")), "NoSuchOp");

      TfLiteInterpreter* layer = create("layer");
      TfLiteTensor* input = TfLiteInterpreterGetInputTensor(layer, 0);
      static float memory[32] __attribute__((aligned(64))) = {1, 2, 3};
      const int wide[] = {1, 4}, negative[] = {-1, 3}, rows[] = {2, 3};
      CHECK(!TfLiteInterpreterGetInputTensor(layer, 1) && TfLiteTensorCopyFromBuffer(input, memory, 12));
      SAYS(TfLiteInterpreterInvoke(layer), "allocate");
      SAYS(TfLiteInterpreterResizeInputTensor(layer, 0, negative, 2), "-1x3");
      SAYS(!TfLiteInterpreterResizeInputTensor(layer, 0, wide, 2) && TfLiteInterpreterAllocateTensors(layer), "FULLY");
      const TfLiteCustomAllocation in = {memory, 24}, small = {memory + 16, 8}, out = {memory + 16, 16};
      CHECK(!TfLiteInterpreterResizeInputTensor(layer, 0, rows, 2));
      CHECK(!TfLiteInterpreterSetCustomAllocationForTensor(layer, 0, &in, 0));
      CHECK(!TfLiteInterpreterSetCustomAllocationForTensor(layer, 2, &small, 0));
      SAYS(TfLiteInterpreterAllocateTensors(layer), "needs 16 bytes");
      CHECK(!TfLiteInterpreterSetCustomAllocationForTensor(layer, 2, &out, 0));
      CHECK(!TfLiteInterpreterAllocateTensors(layer) && !TfLiteInterpreterInvoke(layer));
      CHECK(memory[16] == 60 && memory[17] == -16 && TfLiteTensorCopyToBuffer(input, memory, 12));
      TfLiteSignatureRunner* runner = TfLiteInterpreterGetSignatureRunner(layer, NULL);
      CHECK(TfLiteSignatureRunnerGetInputTensor(runner, "t0") == input);
      TfLiteSignatureRunnerDelete(runner);
      TfLiteInterpreterDelete(layer);

      TfLiteInterpreter* two = create("signatures");
      SAYS(!TfLiteInterpreterGetSignatureRunner(two, "absent"), "'larger', 'smaller'");
      runner = TfLiteInterpreterGetSignatureRunner(two, "smaller");
      SAYS(!TfLiteSignatureRunnerGetInputTensor(runner, "z"), "'bound', 'x'");
      SAYS(TfLiteSignatureRunnerResizeInputTensor(runner, "x", wide, 2), "-1x3");
      CHECK(!TfLiteSignatureRunnerResizeInputTensor(runner, "x", rows, 2));
      CHECK(!TfLiteSignatureRunnerAllocateTensors(runner));
      CHECK(TfLiteTensorDim(TfLiteSignatureRunnerGetOutputTensor(runner, "y"), 0) == 2);
    }"""
    assert Workshop(tmp_path).check(source, compiler="clang", flags=LINK) == ""
