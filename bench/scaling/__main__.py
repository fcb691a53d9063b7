"""Measures the processor time and the peak memory of each command, on a model and on one ten times its size."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from bench import store
from bench.cases import Array
from bench.machine import processor
from bench.report import MISSING, Section, figure

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/tensmith"
FACTOR = 10
# Linear work grows by more than FACTOR once its data leaves the caches. Quadratic work grows by a hundred.
MOST_GROWTH = 25
TOLERANCE = 1e-3
COMMANDS = ("show", "run, reference", "run", "convert", "compile")
FURTHER_COMMANDS = ("run, cached", "run the .so")


@dataclass(frozen=True)
class Suite:
    title: str
    size: int
    # Each is SHAPE-FORMAT. The `others` are measured only if they are asked for.
    usual: tuple[str, ...]
    others: tuple[str, ...] = ()
    commands: tuple[str, ...] = COMMANDS
    # Whether its models are kept for the next time.
    kept: bool = True


FORMATS = ("graphdef", "tflite", "mlir", "keras")
SUITES = (
    Suite(
        "Graphs of 5,000 and 50,000 nodes",
        5000,
        ("chain-keras", "fan-graphdef", "residual-tflite", "layers-mlir", "outputs-graphdef"),
        tuple(f"{shape}-{form}" for shape in ("chain", "fan", "residual", "layers", "outputs") for form in FORMATS),
    ),
    Suite(
        "Sequences of 100 and 1,000 steps",
        100,
        ("loop-saved", "lists-saved", "lstm-saved", "lstm-keras", "unrolled-graphdef"),
        ("unrolled-tflite", "unrolled-mlir"),
    ),
    Suite(
        "Weights of 240 MB and 2.4 GB",
        240,
        (),
        ("heavy-saved", "heavy-keras", "heavy-tflite"),
        COMMANDS + FURTHER_COMMANDS,
        kept=False,
    ),
)


class FailureError(Exception):
    """A command failed, or gave a wrong answer."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float


def run_in_litert(model: Path, sample: Path) -> list[Array]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.load(sample))
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


class Trial:
    """The commands on one model, in a folder that takes what they write."""

    def __init__(self, program: Path, case: Path, scratch: Path) -> None:
        self.program, self.case, self.scratch = program, case, scratch
        (self.model,) = case.glob("model*")

    def call(self, *arguments: str | Path) -> Usage:
        environment = os.environ | {"TENSMITH_CACHE_DIR": str(self.scratch / "cache")}
        with subprocess.Popen(
            [self.program, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment, text=True
        ) as process:
            assert process.stderr
            complaint = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode or complaint:
            raise FailureError(complaint[:200].strip() or f"it ended with status {process.returncode}")
        return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)

    def run(self, model: Path, *flags: str) -> Usage:
        results = self.scratch / "results.npz"
        usage = self.call("run", model, f"--input=arg0={self.case}/input.npy", "--output-file", results, *flags)
        with np.load(results) as found:
            self.check(lambda position: found[found.files[position]])
        return usage

    def check(self, output_at: Callable[[int], Array]) -> None:
        with np.load(self.case / "expected.npz") as expected:
            for position, right in expected.items():
                if not np.abs(output_at(int(position)) - right).max() <= TOLERANCE * np.abs(right).max():
                    raise FailureError(f"output {position} is wrong")

    def measure(self, command: str, large_weights: bool) -> Usage:
        """A GraphDef cannot hold large weights, so a TFLite file with those becomes one again."""
        converted = self.scratch / ("out.pb" if self.model.suffix == ".tflite" and not large_weights else "out.tflite")
        library = self.scratch / "out.so"
        match command:
            case "show":
                return self.call("show", self.model)
            case "run, reference":
                return self.run(self.model, "--engine=reference")
            case "convert":
                usage = self.call("convert", self.model, "-o", converted)
                if large_weights:
                    with ProcessPoolExecutor(1) as other:
                        self.check(other.submit(run_in_litert, converted, self.case / "input.npy").result().__getitem__)
                    converted.unlink()
                return usage
            case "compile":
                return self.call("compile", self.model, "-o", library)
            case "run the .so":
                return self.run(library)
            case _:
                return self.run(self.model)


def make(folder: Path, names: list[str]) -> None:
    """In another process, since each command would inherit the peak memory of this one."""
    if missing := [name for name in names if not (folder / name).is_dir()]:
        print(f"making {' '.join(missing)}", file=sys.stderr)
        made = subprocess.run([sys.executable, "-m", "bench.scaling.make", folder, *missing], capture_output=True)
        if made.returncode:
            sys.exit(f"error: cannot make the models:\n{made.stderr.decode(errors='replace')}")


def measure(program: Path, suite: Suite, name: str) -> list[Usage | str]:
    """For each command, what it used or why it failed."""
    outcomes: list[Usage | str] = []
    with tempfile.TemporaryDirectory(prefix="tensmith-bench-") as temporary:
        folder = store.ROOT / "scaling" if suite.kept else Path(temporary)
        make(folder, [name])
        trial = Trial(program, folder / name, Path(temporary))
        for command in suite.commands:
            try:
                outcomes.append(trial.measure(command, large_weights=not suite.kept))
            except FailureError as error:
                outcomes.append(f"{name}, {command}: {error}")
    return outcomes


def tabulate(program: Path, suite: Suite, cases: list[str]) -> Section:
    names = [f"{case}-{size}" for case in cases for size in (FACTOR * suite.size, suite.size)]
    if suite.kept:
        make(store.ROOT / "scaling", names)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) if suite.kept else 1) as pool:
        outcomes = list(pool.map(lambda name: measure(program, suite, name), names))
    section = Section(f"{suite.title}: the larger's cost (and its growth)", ["Model", *suite.commands])
    for case, larger, smaller in zip(cases, outcomes[::2], outcomes[1::2], strict=True):
        times, memories = [f"{case}, s"], [f"{case}, MB"]
        for command, large, small in zip(suite.commands, larger, smaller, strict=True):
            if isinstance(large, str) or isinstance(small, str):
                section.notes += [fault for fault in (small, large) if isinstance(fault, str)]
                times.append(MISSING)
                memories.append(MISSING)
                continue
            growths = large.seconds / small.seconds, large.megabytes / small.megabytes
            times.append(f"{figure(large.seconds)} ({growths[0]:.1f}x)")
            memories.append(f"{large.megabytes:.0f} ({growths[1]:.1f}x)")
            if max(growths) > MOST_GROWTH:
                section.notes.append(f"{case}, {command}: it grows by more than {MOST_GROWTH} times")
        section.rows += [times, memories]
    section.failed = bool(section.notes)
    return section


def main() -> int:
    known = list(dict.fromkeys(case for suite in SUITES for case in suite.usual + suite.others))
    parser = argparse.ArgumentParser(
        prog="./dev python bench -m bench.scaling", description=__doc__, epilog=f"The cases: {' '.join(known)}"
    )
    parser.add_argument("patterns", nargs="*", metavar="CASE", help="a name or a pattern, as 'heavy-*' or '*-keras'")
    parser.add_argument("--tensmith", type=Path, default=PROGRAM, metavar="PROGRAM")
    options = parser.parse_args()
    chosen = [case for case in known if any(fnmatch(case, pattern) for pattern in options.patterns)]
    if options.patterns and not chosen:
        parser.error(f"no case matches {' '.join(options.patterns)}")
    failed = False
    for suite in SUITES:
        if cases := [case for case in chosen if case in suite.usual + suite.others] if chosen else list(suite.usual):
            section = tabulate(options.tensmith, suite, cases)
            print(section.render(), flush=True)
            failed |= section.failed
    print(f"- Processor: {processor()}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
