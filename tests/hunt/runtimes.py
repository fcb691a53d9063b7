"""Runs exported models in their real runtimes, for the hunt.

A request is a line "RUNTIME OUTPUTS PATH". PATH.inputs.npz has an array "RUN NAME" for each input of each run, and
PATH.outputs.npz gets the outputs in order. The reply is "ok", or what went wrong.
"""

import multiprocessing
import os
import re
import sys
import warnings
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))


def in_interpreter(interpreter, runs, names):
    runner = interpreter.get_signature_runner()
    for inputs in runs:
        details = runner.get_input_details()
        results = runner(**{name: inputs[name].astype(detail["dtype"]) for name, detail in details.items()})
        yield [results[name] for name in names]


def litert(path, runs, names):
    from ai_edge_litert import interpreter

    resolver = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return in_interpreter(interpreter.Interpreter(str(path), experimental_op_resolver_type=resolver), runs, names)


def reference(path, runs, names):
    import tensorflow as tf

    def load(resolver):
        return tf.lite.Interpreter(
            str(path), experimental_op_resolver_type=tf.lite.experimental.OpResolverType[resolver]
        )

    load("BUILTIN_WITHOUT_DEFAULT_DELEGATES")
    try:
        return in_interpreter(load("BUILTIN_REF"), runs, names)
    except ValueError as error:
        raise LookupError("no reference kernel") from error


def tensorflow(path, runs, names):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    # The graph's own kernels are under test, not what TensorFlow's optimiser makes of them.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    nodes = {op.name for op in graph.get_operations()}
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        for inputs in runs:
            yield session.run([f"{name}:0" for name in names], {f"{k}:0": v for k, v in inputs.items() if k in nodes})


def xla(path, runs, names):
    import jax
    from xla_runner import carried_state, compiled

    jax.config.update("jax_enable_x64", True)
    text = path.read_text()
    types, state = carried_state(text)
    shapes = run = None
    for inputs in runs:
        arguments = [x.astype(dtype) for x, dtype in zip(inputs.values(), types, strict=True)] + state
        if shapes != (shapes := [x.shape for x in arguments]):
            run = compiled(text, arguments)
        results = run(arguments)
        state = results[len(names) :]
        yield results[: len(names)]


RUNTIMES = {function.__name__: function for function in (litert, reference, tensorflow, xla)}
NO_BFLOAT = ("Invalid data-type for array", "the Python binding has no bfloat16")
# The errors that speak of a runtime, not of the file.
LIMITS = {
    "litert": [NO_BFLOAT],
    "reference": [NO_BFLOAT, ("no reference kernel", "an op has only an optimised kernel")],
    "tensorflow": [
        ("not in the list of allowed values|No OpKernel was registered", "an op has no kernel for its type")
    ],
}


def answer(request):
    runtime, outputs, path = request.split(" ", 2)
    runs = {}
    with np.load(f"{path}.inputs.npz") as arrays:
        for key, array in arrays.items():
            run, name = key.split()
            runs.setdefault(run, {})[name] = array
    try:
        names = [f"y{index}" for index in range(int(outputs))]
        results = [np.asarray(y) for run in RUNTIMES[runtime](Path(path), runs.values(), names) for y in run]
    except Exception as error:
        message = " ".join(str(error).split())
        known = [reason for pattern, reason in LIMITS.get(runtime, []) if re.search(pattern, message)]
        return f"refused: {known[0]}" if known else f"{runtime}: {message[:1000]}"
    np.savez(f"{path}.outputs.npz", *(y.astype(np.float32) if y.dtype.name == "bfloat16" else y for y in results))
    return "ok"


def work(connection):
    # The runtimes chatter on both streams.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    warnings.simplefilter("ignore")
    while True:
        connection.send(answer(connection.recv()))


def main():
    """Each runtime has a process of its own, which is started again if it crashes."""
    workers = {}
    for request in sys.stdin:
        runtime = request.split()[0]
        if runtime not in workers:
            workers[runtime], other_end = multiprocessing.Pipe()
            multiprocessing.Process(target=work, args=[other_end], daemon=True).start()
            other_end.close()
        try:
            workers[runtime].send(request.rstrip("\n"))
            print(workers[runtime].recv(), flush=True)
        except EOFError:
            del workers[runtime]
            print(f"{runtime} crashes", flush=True)


if __name__ == "__main__":
    main()
