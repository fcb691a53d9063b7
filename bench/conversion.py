"""Compares `tensmith convert` with TensorFlow's converter on the zoo: `python -m bench.conversion [NETWORK...]`."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from bench import PROGRAM, store
from bench.cases import Array, Case, EngineError, find_fault
from bench.catalog import NETWORKS, samples_like
from bench.costs import MEGABYTE, Outcome, survey
from bench.machine import confined, processor
from bench.report import figure, summarise
from bench.tensmith import TensmithError
from bench.timing import Sampler, Schedule, interleave, median_ms

# It prints the seconds that the conversion takes, so starting TensorFlow does not count against it.
TENSORFLOW = """
import pathlib, sys, time, tensorflow as tf
start = time.perf_counter()
pathlib.Path(sys.argv[2]).write_bytes(tf.lite.TFLiteConverter.from_saved_model(sys.argv[1]).convert())
print(time.perf_counter() - start)
"""
SCHEDULE = Schedule(rounds=7, seconds=0.05)


@dataclass(frozen=True)
class Cost:
    printed: str
    seconds: float
    peak_bytes: int


def run(command: list[str | Path], error: type[EngineError]) -> Cost:
    """A child inherits its parent's peak memory, so a small program starts it and reports on it."""
    measure = "import os, subprocess, sys, time; start = time.perf_counter(); child = subprocess.Popen(sys.argv[1:])\n"
    measure += "_, status, usage = os.wait4(child.pid, 0); print(time.perf_counter() - start, usage.ru_maxrss)\n"
    measure += "sys.exit(status != 0)"
    done = subprocess.run([sys.executable, "-S", "-c", measure, *command], capture_output=True, text=True, check=False)
    if done.returncode:
        raise error((done.stderr.strip().splitlines() or ["the conversion failed"])[-1][:200])
    *printed, seconds, kilobytes = done.stdout.split()
    return Cost(printed[-1], float(seconds), 1024 * int(kilobytes))


def count_ops(file: Path) -> int:
    model = schema.Model.GetRootAs(file.read_bytes())
    return sum(model.Subgraphs(index).OperatorsLength() for index in range(model.SubgraphsLength()))


class Runner:
    """A model of one input and one output in LiteRT, which takes and gives real numbers."""

    def __init__(self, file: Path) -> None:
        self.interpreter = Interpreter(str(file), num_threads=1)
        self.interpreter.allocate_tensors()
        (self.source,), (self.result,) = self.interpreter.get_input_details(), self.interpreter.get_output_details()

    def __call__(self, real: Array) -> Array:
        scale, zero_point = self.source["quantization"]
        stored = (np.rint(real / scale) + zero_point).clip(-128, 127).astype(np.int8) if scale else real
        self.interpreter.set_tensor(self.source["index"], stored)
        self.interpreter.invoke()
        output: Array = self.interpreter.get_tensor(self.result["index"])
        scale, zero_point = self.result["quantization"]
        return (output.astype(np.float32) - zero_point) * scale if scale else output

    def sampler(self) -> Sampler:
        return lambda seconds: median_ms(self.interpreter.invoke, seconds)


class Contest:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch

    def ours(self, case: Case, name: str, *flags: str | Path) -> tuple[Path, Cost]:
        assert case.saved_model
        file = self.scratch / name
        return file, run([PROGRAM, "convert", case.saved_model, "-o", file, "--no-verify", *flags], TensmithError)

    def floats(self, case: Case) -> Outcome:
        assert case.saved_model
        theirs = self.scratch / "theirs.tflite"
        their_cost = run([sys.executable, "-c", TENSORFLOW, case.saved_model, theirs], EngineError)
        file, cost = self.ours(case, "ours.tflite")
        runners = {"ours": Runner(file), "theirs": Runner(theirs)}
        (value,) = case.input_values().values()
        runners["theirs"](value)
        if fault := find_fault(case, [runners["ours"](value)], bit_exact=False):
            raise TensmithError(f"wrong answer: {fault}")
        with confined(1):
            laps, _ = interleave({key: runner.sampler() for key, runner in runners.items()}, SCHEDULE)
        pairs = [
            (cost.seconds, float(their_cost.printed)),
            (cost.peak_bytes / MEGABYTE, their_cost.peak_bytes / MEGABYTE),
            (count_ops(file), count_ops(theirs)),
            (min(laps["ours"]), min(laps["theirs"])),
        ]
        return [f"{figure(a)} / {figure(b)}" for a, b in pairs], [b / a for a, b in pairs]

    def integers(self, case: Case) -> Outcome:
        """Both are calibrated on the same samples, and judged on others."""
        network = NETWORKS[case.name.removesuffix("_f32")]
        if "int8" not in network.precisions:
            return None
        (value,) = case.input_values().values()
        np.savez(self.scratch / "samples.npz", x=samples_like(value.shape))
        flags = ["--quantize=int8", "--input-type=int8", "--output-type=int8", "--calibration"]
        file, _ = self.ours(case, "int8.tflite", *flags, self.scratch / "samples.npz")
        fresh = samples_like(value.shape, seed=1)[:, None]
        exact = np.array(list(map(Runner(case.model), fresh)))
        errors = [
            float(np.sqrt(np.mean(np.square(np.array(list(map(Runner(model), fresh))) - exact))))
            for model in (file, store.network_case(network, "int8").model)
        ]
        return [f"{errors[0]:.3g} / {errors[1]:.3g}"], [errors[1] / errors[0]]


def main() -> int:
    zoo = [name for name, network in NETWORKS.items() if network.suite == "zoo"]
    parser = argparse.ArgumentParser(prog="./dev python bench -m bench.conversion", description=__doc__)
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=f"default: {' '.join(zoo)}")
    names = parser.parse_args().networks or zoo
    if unknown := set(names) - set(zoo):
        parser.error(f"there is no network {', '.join(sorted(unknown))}")
    cases = [store.network_case(NETWORKS[name], "f32") for name in names]
    with tempfile.TemporaryDirectory(prefix="tensmith-bench-") as scratch:
        contest = Contest(Path(scratch))
        targets = {"faster": 10.0, "less memory": 2.0, "fewer ops": 1.0, "faster in LiteRT": 1.0}
        sections = [
            survey("Conversion: Tensmith / TensorFlow", ["s", "MB", "ops", "ms"], targets, cases, contest.floats),
            survey("int8: Tensmith / TensorFlow", ["rms error"], {"less error": 1.0}, cases, contest.integers),
        ]
    print("\n".join(section.render() for section in [*sections, summarise(sections)]))
    print(f"- Processor: {processor()}")
    return 1 if any(section.failed for section in sections) else 0


if __name__ == "__main__":
    sys.exit(main())
