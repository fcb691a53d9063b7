"""Fits a classifier of two spirals with NumPy, then runs, quantises and compiles it with Tensmith."""

import multiprocessing
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import tensmith

Floats = NDArray[np.float32]
Labels = NDArray[np.int64]
UNITS = 96


def spirals(rng: np.random.Generator, count: int) -> tuple[Floats, Labels]:
    labels = rng.integers(0, 2, count)
    radii = rng.uniform(0.15, 1, count)
    angles = 5 * radii + np.pi * labels + rng.normal(0, 0.15, count)
    return (radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)).astype(np.float32), labels


def fit(rng: np.random.Generator, points: Floats, labels: Labels) -> str:
    """A random hidden layer and a last one from ridge regression, as StableHLO text."""
    first, bias = rng.normal(0, 3, (2, UNITS)), rng.normal(0, 1.5, UNITS)
    hidden = np.tanh(points @ first + bias)
    last = np.linalg.solve(hidden.T @ hidden + np.eye(UNITS), hidden.T @ np.eye(2)[labels])

    def constant(values: NDArray[np.float64]) -> str:
        digits = values.astype("<f4").tobytes().hex()
        return f'stablehlo.constant dense<"0x{digits}"> : tensor<{"x".join(map(str, values.shape))}xf32>'

    pair, layer = "tensor<1x2xf32>", f"tensor<1x{UNITS}xf32>"
    return f"""
    func.func @main(%point: {pair} {{hub.names = ["point"]}}) -> ({pair} {{hub.names = ["scores"]}}) {{
      %first = {constant(first)}
      %bias = {constant(bias[None])}
      %last = {constant(last)}
      %product = stablehlo.dot %point, %first : ({pair}, tensor<2x{UNITS}xf32>) -> {layer}
      %sum = stablehlo.add %product, %bias : {layer}
      %hidden = stablehlo.tanh %sum : {layer}
      %scores = stablehlo.dot %hidden, %last : ({layer}, tensor<{UNITS}x2xf32>) -> {pair}
      return %scores : {pair}
    }}"""


def report(title: str, scores: list[Floats], labels: Labels) -> None:
    accuracy = np.mean(np.concatenate(scores).argmax(1) == labels)
    print(f"{title}: {accuracy:.1%} right")
    if accuracy < 0.95:
        raise SystemExit("error: that is too few")


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    training = spirals(rng, 1000)
    (folder / "spirals.mlir").write_text(fit(rng, *training))
    points, labels = spirals(rng, 200)
    batches = points[:, None]

    # Any other format loads in the same way: model.tflite, model.keras, the folder of a SavedModel.
    model = tensmith.load(folder / "spirals.mlir")
    print(model)
    report("called", [model(batch) for batch in batches], labels)

    try:
        model(point=np.zeros((1, 3), np.float32))
    except tensmith.ShapeError as error:
        print(f"a wrong shape is refused: {error}")

    with multiprocessing.get_context("spawn").Pool(2) as workers:
        report("in two worker processes", workers.map(model, batches), labels)

    library = tensmith.compile(model, folder / "spirals.so")
    compiled = tensmith.load(library)
    report("as a shared library", [compiled(batch) for batch in batches], labels)

    small = tensmith.convert(model, folder / "spirals.tflite", quantize="int8", calibration=training[0])
    interpreter = tensmith.lite.Interpreter(model_path=small.path)
    interpreter.allocate_tensors()
    (given,), (taken,) = interpreter.get_input_details(), interpreter.get_output_details()
    scores = []
    for batch in batches:
        interpreter.set_tensor(given["index"], batch)
        interpreter.invoke()
        scores.append(interpreter.get_tensor(taken["index"]))
    report("in int8, through TFLite's interface", scores, labels)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
