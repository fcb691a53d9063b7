"""OpenVINO's CPU plugin, set for latency and held to f32 where the processor would let it drop to bf16."""

import tempfile
import time
from functools import partial
from typing import Any

import numpy as np
import openvino as ov

from bench.cases import Array
from bench.engines import Job, Loaded, arrange

CORE = ov.Core()


def settings(job: Job) -> dict[str, Any]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": job.threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }


def load(job: Job) -> Loaded:
    model = CORE.read_model(job.model)
    values = job.case.input_values()
    inputs = arrange(values, [(port.get_names(), index) for index, port in enumerate(model.inputs)])
    outputs = arrange(job.case.outputs, [(port.get_names(), index) for index, port in enumerate(model.outputs)])
    fed = dict(zip(inputs, values.values(), strict=True))
    model.reshape({index: ov.PartialShape(list(value.shape)) for index, value in fed.items()})
    request = CORE.compile_model(model, "CPU", settings(job)).create_infer_request()
    for index, value in fed.items():
        request.set_input_tensor(index, ov.Tensor(value))
    # The native base class, which neither dispatches on the inputs nor copies the outputs.
    run = partial(super(ov.InferRequest, request).infer, {}, True, False)

    def answer() -> list[Array]:
        run()
        return [np.array(request.get_output_tensor(index).data) for index in outputs]

    return Loaded(run, answer, lambda: request.latency)


def start_ms(job: Job, tries: int) -> float:
    """The quickest load from the model file, with OpenVINO's own cache of compiled models or without."""

    def load_ms(extra: dict[str, str]) -> float:
        start = time.perf_counter()
        request = CORE.compile_model(job.model, "CPU", settings(job) | extra).create_infer_request()
        elapsed = time.perf_counter() - start
        del request  # Freeing the model is no part of loading it.
        return 1e3 * elapsed

    with tempfile.TemporaryDirectory() as cache:
        # The first load with a cache folder only fills it.
        return min(load_ms(extra) for extra in [{}, *[{"CACHE_DIR": cache}] * (1 + tries)])
