"""IREE's CPU back end, on a module that was compiled for this processor."""

import numpy as np
from iree import runtime

from bench.cases import Array
from bench.engines import Job, Loaded


def load(job: Job) -> Loaded:
    if job.threads > 1:
        runtime.flags.parse_flags(f"--task_topology_max_group_count={job.threads}")
    config = runtime.Config("local-sync" if job.threads == 1 else "local-task")
    module = runtime.VmModule.mmap(config.vm_instance, str(job.model))
    entry = next(name for name in module.function_names if not name.startswith("__") and "$" not in name)
    function = runtime.load_vm_module(module, config)[entry]
    inputs = [runtime.asdevicearray(config.device, value) for value in job.case.input_values().values()]
    arguments = runtime.VmVariantList(len(inputs))
    for value in inputs:
        arguments.push_ref(value._buffer_view)

    def run() -> None:
        function._invoke(arguments, runtime.VmVariantList(len(job.case.outputs)))

    def answer() -> list[Array]:
        results = function(*inputs)
        return [np.array(result.to_host()) for result in (results if isinstance(results, tuple) else [results])]

    return Loaded(run, answer)
