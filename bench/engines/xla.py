"""XLA, through TensorFlow's `jit_compile`, on the SavedModel with its variables kept or frozen into constants."""

import os
from functools import partial

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from bench.cases import Array
from bench.engines import Job, Loaded


def load(job: Job) -> Loaded:
    # XLA reads this once, at its first compilation. Without thunks, depthwise convolutions run ten times as fast.
    os.environ["XLA_FLAGS"] = f"--xla_cpu_use_thunk_runtime={str(job.route == 'thunks').lower()}"
    tf.config.threading.set_intra_op_parallelism_threads(job.threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    saved = tf.saved_model.load(str(job.case.saved_model))
    function = saved.signatures["serving_default"]
    if job.route == "frozen":
        function = convert_variables_to_constants_v2(function, lower_control_flow=False)
    inputs = [tf.constant(value) for value in job.case.input_values().values()]
    traced = tf.function(lambda *values: function(*values), jit_compile=True, autograph=False)
    compiled = traced.get_concrete_function(*inputs)
    compiled.owner = saved  # The variables die with the object that loaded them.
    run = partial(compiled._call_flat, inputs, compiled.captured_inputs)

    def answer() -> list[Array]:
        return [tensor.numpy() for tensor in tf.nest.flatten(run())]

    return Loaded(run, answer)
