"""ONNX Runtime's CPU provider with every graph optimisation, on bound inputs and outputs."""

from functools import partial

import onnx
import onnxruntime as ort

from bench.cases import Array
from bench.engines import Job, Loaded, arrange
from bench.engines.onnx_repairs import replace_unknown_ops, unsign_activations


def load(job: Job) -> Loaded:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    model = onnx.load(job.model)
    replace_unknown_ops(model)
    unsign_activations(model)
    session = ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])

    values = job.case.input_values()
    inputs = arrange(values, [([port.name], port.name) for port in session.get_inputs()])
    binding = session.io_binding()
    for name, value in zip(inputs, values.values(), strict=True):
        binding.bind_cpu_input(name, value)
    for name in arrange(job.case.outputs, [([port.name], port.name) for port in session.get_outputs()]):
        binding.bind_output(name)

    def answer() -> list[Array]:
        session.run_with_iobinding(binding)
        return list(binding.copy_outputs_to_cpu())

    return Loaded(partial(session._sess.run_with_iobinding, binding._iobinding, None), answer)
