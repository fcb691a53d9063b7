"""LiteRT's interpreter with its default delegate, XNNPACK."""

from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench.cases import Array, EngineError
from bench.engines import Job, Loaded, arrange

# Tensors are aligned to 64 bytes, and a few scalars, whose addresses Python cannot see, may lie between two.
LARGEST_GAP = 256


def indices(details: list[dict[str, Any]], wanted: dict[str, Any]) -> list[int]:
    return arrange(wanted, [([detail["name"]], detail["index"]) for detail in details])


def prepare(job: Job, kernels: OpResolverType) -> Interpreter:
    if job.case.signature not in (None, "serving_default"):
        raise EngineError("the benchmark runs only a model's first subgraph")
    interpreter = Interpreter(str(job.model), num_threads=job.threads, experimental_op_resolver_type=kernels)
    values = job.case.input_values()
    inputs = list(zip(indices(interpreter.get_input_details(), values), values.values(), strict=True))
    for index, value in inputs:
        interpreter.resize_tensor_input(index, value.shape)
    interpreter.allocate_tensors()
    for index, value in inputs:
        interpreter.set_tensor(index, value)
    return interpreter


def load(job: Job) -> Loaded:
    interpreter = prepare(job, OpResolverType.AUTO)
    outputs = indices(interpreter.get_output_details(), job.case.outputs)
    run = interpreter._interpreter.Invoke

    def answer() -> list[Array]:
        run()
        return [interpreter.get_tensor(index) for index in outputs]

    return Loaded(run, answer)


def arena_bytes(job: Job) -> int:
    """The arena that LiteRT plans for the main subgraph: the unbroken run of tensors around the first input.

    XNNPACK's own workspace cannot be seen from outside, and the optimised built-in kernels add im2col buffers, so this
    takes the reference kernels, whose arena is the smallest.
    """
    interpreter = prepare(job, OpResolverType.BUILTIN_REF)
    spans = []
    for detail in interpreter.get_tensor_details():
        try:
            view = interpreter.tensor(detail["index"])()
        except ValueError:
            continue  # It has no storage until a run gives it a size.
        if view.ndim:
            spans.append((view.ctypes.data, view.ctypes.data + view.nbytes))
    anchor = interpreter.tensor(interpreter.get_input_details()[0]["index"])().ctypes.data
    start = end = 0
    for low, high in sorted(spans):
        if low > end + LARGEST_GAP:
            if start <= anchor < end:
                break
            start = low
        end = max(end, high)
    return end - start
