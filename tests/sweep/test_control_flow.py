"""Loops, branches, composites and resource variables."""

from dataclasses import replace

import numpy as np
from flatbuffers import flexbuffers
from harness import Case, tensorflow_outputs
from tflite_model import Graph, Op, constant, fed, options, result, sample, sizes

BOTH = [False, True]


class Body:
    """Collects the ops of a subgraph, whose inputs have the types of `like`."""

    def __init__(self, *like):
        self.inputs = [result(tensor.dtype, tensor.shape) for tensor in like]
        self.ops = []

    def __call__(self, op, *inputs, dtype=None, shape=None, settings=None):
        self.ops.append(Op(op, list(inputs), [result(dtype or inputs[0].dtype, shape)], settings))
        return self.ops[-1].outputs[0]

    def handle(self, name):
        return self("VAR_HANDLE", dtype="resource", settings=options("VarHandle", container="", sharedName=name))

    def assign(self, handle, value):
        self.ops.append(Op("ASSIGN_VARIABLE", [handle, value], []))

    def loop(self, count, values, step):
        """Runs `step(body, counter, *values)` `count` times."""
        carried = [constant(0, "int32"), count, *values]
        test, body = Body(*carried), Body(*carried)
        condition = test.returning(test("LESS", *test.inputs[:2], dtype="bool"))
        counter, limit, *inner = body.inputs
        following = [body("ADD", counter, constant(1, "int32")), limit, *step(body, counter, *inner)]
        settings = options("While", condSubgraphIndex=condition, bodySubgraphIndex=body.returning(*following))
        self.ops.append(Op("WHILE", carried, [result(tensor.dtype) for tensor in carried], settings))
        return self.ops[-1].outputs[2:]

    def returning(self, *outputs):
        return Graph(self.inputs, self.ops, list(outputs))


def accumulate(body, counter, total, rows):
    """Reads row `counter`, as converted recurrent layers do."""
    start = body("RESHAPE", counter, sizes([1]))
    row = body("STRIDED_SLICE", rows, start, start, sizes([1]), settings=options("StridedSlice", shrinkAxisMask=1))
    return [body("ADD", body("TANH", total), row), rows]


def grow(body, counter, total, rows):
    return [body("CONCATENATION", body("NEG", total), total, settings=options("Concatenation")), rows]


def swap(body, counter, total, rows):
    return [body("SUM", rows, sizes([0]), settings=options("Reducer")), body("MUL", rows, total)]


def nest(body, counter, total, rows):
    return body.loop(counter, [total, rows], accumulate)


def loop(rng, step, count, known, free):
    main = Body()
    limit = (constant if known else fed)(count, "int32")
    outputs = main.loop(limit, [sample(rng, (9,), free=free), sample(rng, (4, 9), free=free)], globals()[step])
    return Case(main.ops, outputs)


def stablehlo_loop(rng, count):
    """TensorFlow has no kernel for it, but the builtin means the same."""
    builtin = loop(rng, "accumulate", count, known=False, free=False)
    op = replace(
        builtin.ops[0], code="STABLEHLO_WHILE", options=options("StablehloWhile", **vars(builtin.ops[0].options))
    )
    return Case(op, builtin.outputs, oracle=lambda _: tensorflow_outputs(builtin))


def branch(rng, taken, known, same_shapes):
    x = sample(rng, (2, 9))
    first, second = Body(x), Body(x)
    other = second.inputs[0] if same_shapes else second("TRANSPOSE", *second.inputs, sizes([1, 0]))
    settings = options(
        "If",
        thenSubgraphIndex=first.returning(first("EXP", *first.inputs)),
        elseSubgraphIndex=second.returning(second("NEG", other)),
    )
    return Case(Op("IF", [(constant if known else fed)([taken]), x], [result("float32")], settings))


def multiway(rng, index):
    x = sample(rng, (9,))
    functions = {"EXP": np.exp, "NEG": np.negative, "ABS": np.abs}
    bodies = {op: Body(x) for op in functions}
    graphs = [body.returning(body(op, *body.inputs)) for op, body in bodies.items()]
    op = Op("STABLEHLO_CASE", [fed(index, "int32"), x], [result("float32")], options("StablehloCase"))
    op.options.branchSubgraphIndices = graphs
    return Case(op, oracle=lambda _: [list(functions.values())[index if 0 <= index < 3 else 2](x.data)])


def attend(body, query, keys, values):
    scores = body("BATCH_MATMUL", query, keys, settings=options("BatchMatMul", adjY=True))
    weights = body("SOFTMAX", scores, settings=options("Softmax", beta=0.3))
    return [body("BATCH_MATMUL", weights, values, settings=options("BatchMatMul"))]


def update_cache(body, keys, values, position, entry):
    start = body("PAD", position, sizes([[1, 1]]))
    return [body("DYNAMIC_UPDATE_SLICE", cache, entry, start) for cache in (keys, values)]


def composite(rng, name, free):
    caches = [sample(rng, (2, 7, 8), free=free) for _ in range(2)]
    if name == "scaled_dot_product_attention":
        inputs, define = [sample(rng, (2, 3, 8)), *caches], attend
    else:
        inputs, define = [*caches, fed([4], "int32"), sample(rng, (2, 1, 8))], update_cache
    body = Body(*inputs)
    outputs = define(body, *body.inputs)
    settings = options(
        "StableHLOComposite",
        name=f"odml.{name}",
        decompositionSubgraphIndex=body.returning(*outputs),
        compositeAttributes=list(flexbuffers.Dumps({"scale": 0.3, "sizes": [1, 2]})),
    )
    return Case(Op("STABLEHLO_COMPOSITE", inputs, [result("float32") for _ in outputs], settings))


def variable(rng, update, runs):
    name = f"state{rng.integers(1 << 60)}"
    setup, main = Body(), Body()
    setup.assign(setup.handle(name), constant(rng.standard_normal(5), "float32"))
    main.ops.append(Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup.returning())))

    def step(body, counter, handle, x):
        joins = options("Concatenation") if update == "grows" else None
        before = body("READ_VARIABLE", handle, dtype="float32", shape=None if joins else (5,))
        body.assign(handle, body("CONCATENATION" if joins else "SUB", x, before, settings=joins))
        return [handle, x]

    values = [main.handle(name), sample(rng, (5,))]
    values = main.loop(fed(3, "int32"), values, step) if update == "in a loop" else step(main, None, *values)
    main("READ_VARIABLE", values[0], dtype="float32")
    return Case(main.ops, runs=runs)


def test_subgraphs(sweep):
    sweep.check_all(
        (loop, {"step": ["accumulate", "grow", "swap", "nest"], "count": [0, 1, 4], "known": BOTH, "free": BOTH}),
        (stablehlo_loop, {"count": [0, 3]}),
        (branch, {"taken": BOTH, "known": BOTH, "same_shapes": BOTH}),
        (multiway, {"index": [0, 1, 2, -1, 7]}),
        (composite, {"name": ["scaled_dot_product_attention", "update_kv_cache"], "free": BOTH}),
    )


def test_resource_variables(sweep):
    sweep.check(variable, update=["in place", "grows", "in a loop"], runs=[1, 3])
