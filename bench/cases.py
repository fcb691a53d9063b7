"""A case is a folder with a TFLite model, inputs and expected outputs. This file reads cases and judges answers."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# The folder inside a case that holds the same network as a SavedModel, where there is one.
SAVED_MODEL = "saved_model"
KERAS_FILE = "model.keras"
FLOAT_TOLERANCE = 1e-4
# A peer's quantised answer still counts while its error's root mean square is within this share of the answer's spread.
# A constant scores 1 and an unrelated answer 1.4; saturating kernels mostly score 0.2 to 0.6.
DRIFT_LIMIT = 0.75


class EngineError(Exception):
    """An engine cannot convert, load or run a case. The benchmark reports it and goes on."""


@dataclass(frozen=True)
class Case:
    folder: Path
    model: Path
    precision: str
    inputs: dict[str, Path]
    outputs: dict[str, Path]
    signature: str | None
    # For each output, how far TFLite's own kernel sets are from each other.
    kernel_gaps: tuple[float, ...]
    all_integer: bool

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def quantized(self) -> bool:
        return self.precision not in ("f32", "f16-weights")

    @property
    def saved_model(self) -> Path | None:
        path = self.folder / SAVED_MODEL
        return path if path.is_dir() else None

    def input_values(self) -> dict[str, Array]:
        return {name: np.load(file) for name, file in self.inputs.items()}


def read_case(folder: Path) -> Case | None:
    """The case in a folder, or None if its model is not a TFLite file, the one format that every peer starts from."""
    description = json.loads((folder / "case.json").read_text())
    if description["format"] != "tflite":
        return None
    inputs, outputs = ({t["name"]: folder / t["file"] for t in description[key]} for key in ("inputs", "outputs"))
    return Case(
        folder=folder,
        model=folder / description["model"],
        precision=description["precision"],
        inputs=inputs,
        outputs=outputs,
        signature=description.get("signature"),
        kernel_gaps=tuple(description.get("peer_error") or [0.0] * len(outputs)),
        all_integer=bool(description.get("exact")),
    )


def load_outputs(folder: Path, case: Case) -> list[Array]:
    return [np.load(folder / f"out_{index}.npy") for index in range(len(case.outputs))]


def tolerance(case: Case, expected: Array, kernel_gap: float, bit_exact: bool) -> float:
    largest = float(np.abs(expected.astype(float)).max(initial=0))
    integral = expected.dtype.kind in "iu"
    if not case.all_integer:
        return max(2 * kernel_gap, 0 if integral else FLOAT_TOLERANCE * largest)
    if bit_exact:
        return 0 if integral else FLOAT_TOLERANCE * largest
    return 2 * max(kernel_gap, 1 if integral else largest / 127)


def find_fault(case: Case, answers: Sequence[Array], bit_exact: bool) -> str | None:
    """What is wrong with an engine's first answers, if anything. `bit_exact` applies to all-integer models only."""
    if len(answers) != len(case.outputs):
        return f"it gives {len(answers)} outputs, expected {len(case.outputs)}"
    for (name, file), answer, kernel_gap in zip(case.outputs.items(), answers, case.kernel_gaps, strict=True):
        expected = np.load(file)
        if answer.shape != expected.shape:
            return f"'{name}' has shape {answer.shape}, expected {expected.shape}"
        if expected.dtype.kind not in "iuf":
            if not np.array_equal(answer.astype(expected.dtype), expected):
                return f"'{name}' differs"
            continue
        finite = np.isfinite(expected)
        if not np.array_equal(answer[~finite], expected[~finite], equal_nan=True):
            return f"'{name}' differs in a NaN or an infinity"
        error = float(np.abs(answer[finite].astype(float) - expected[finite]).max(initial=0))
        allowed = tolerance(case, expected[finite], kernel_gap, bit_exact)
        if not error <= allowed:
            return f"'{name}' is off by {error:.3g}, allowed {allowed:.3g}"
    return None


def drift(answer: Array, expected: Array) -> float:
    if answer.shape != expected.shape or expected.dtype.kind not in "iuf":
        return math.inf
    error = float(np.sqrt(np.mean(np.square(answer.astype(float) - expected))))
    return error / float(expected.std()) if expected.std() else math.inf if error else 0.0


def judge_peer(case: Case, answers: Sequence[Array]) -> str | None:
    """Raises for a wrong answer. Peers' integer kernels saturate and round in their own ways, and leaving those out
    would flatter us, so a quantised answer that is merely inexact passes, with a remark."""
    fault = find_fault(case, answers, bit_exact=False)
    if fault and case.quantized and len(answers) == len(case.outputs):
        pairs = zip(answers, case.outputs.values(), strict=True)
        if all(drift(answer, np.load(file)) <= DRIFT_LIMIT for answer, file in pairs):
            return fault
    if fault:
        raise EngineError(f"wrong answer: {fault}")
    return None
