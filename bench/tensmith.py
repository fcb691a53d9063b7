"""Runs the tensmith program as a user would."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.cases import Array, Case, EngineError, find_fault, load_outputs
from bench.timing import Sampler


class TensmithError(EngineError):
    """Unlike a peer's failure, this fails the benchmark."""


@dataclass(frozen=True)
class Finished:
    """One `tensmith bench`: its JSON, and what the whole process took."""

    report: dict[str, Any]
    wall_ms: float
    peak_bytes: int


@dataclass(frozen=True)
class Tensmith:
    program: Path
    # Compiled models go here and not to the user's cache.
    scratch: Path
    flags: tuple[str, ...] = ()

    def feed(self, verb: str, case: Case, *flags: str) -> tuple[str, float, int]:
        inputs = [part for name, file in case.inputs.items() for part in ("--input", f"{name}={file}")]
        return self.call(verb, case, *inputs, *self.flags, *flags)

    def call(self, verb: str, case: Case, *flags: str) -> tuple[str, float, int]:
        """What the program printed, its time in milliseconds, and its peak resident bytes."""
        command: list[str | Path] = [self.program, verb, case.model, *flags]
        command += [part for name in case.outputs for part in ("--output", name)]
        command += ["--signature", case.signature] if case.signature else []
        environment = os.environ | {"TENSMITH_CACHE_DIR": str(self.scratch / "cache")}
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", errors="replace") as errors:
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
            wall_ms = 1e3 * (time.perf_counter() - start)
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                raise TensmithError(errors.readline().strip()[:200] or f"it ended with status {process.returncode}")
            return output.read(), wall_ms, 1024 * usage.ru_maxrss

    def operations(self, case: Case) -> int:
        """The arithmetic of a run's convolutions and matrix products, or 0 where `show` cannot tell."""
        shapes = {name: "x".join(map(str, value.shape)) or "scalar" for name, value in case.input_values().items()}
        flags = [part for name, shape in shapes.items() for part in ("--shape", f"{name}={shape}")]
        signature = json.loads(self.call("show", case, "--json", *flags)[0])["signatures"][0]
        return int(signature["flops"]) if signature.get("flops_exact") else 0

    def answers(self, case: Case, *flags: str) -> list[Array]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            self.feed("run", case, "--output-dir", folder, *flags)
            return load_outputs(Path(folder), case)

    def check(self, case: Case, *flags: str) -> list[Array]:
        """Raises for a wrong answer. All-integer models must match to the bit, unless rounding is `fast`."""
        answers = self.answers(case, *flags)
        if fault := find_fault(case, answers, bit_exact="fast" not in (*self.flags, *flags)):
            raise TensmithError(f"wrong answer: {fault}")
        return answers

    def bench(self, case: Case, *flags: str, seconds: float = 0) -> Finished:
        printed, wall_ms, peak_bytes = self.feed("bench", case, "--json", "--seconds", str(seconds), *flags)
        return Finished(json.loads(printed), wall_ms, peak_bytes)

    def sampler(self, case: Case, *flags: str) -> Sampler:
        return lambda seconds: float(self.bench(case, *flags, seconds=seconds).report["median_ms"])
