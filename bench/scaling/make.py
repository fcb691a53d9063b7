"""Writes models with an input and the right outputs: `python -m bench.scaling.make FOLDER SHAPE-FORMAT-SIZE...`."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.cases import Array
from bench.scaling.graphs import SHAPES
from bench.scaling.writers import WRITERS

# Of more outputs than this, some are checked.
MOST_CHECKED = 20


def write_model(folder: Path, shape: str, form: str, size: int) -> tuple[Array, list[Array]]:
    if shape in SHAPES and form in WRITERS:
        graph = SHAPES[shape](size)
        name, write = WRITERS[form]
        write(graph, folder / name)
        return graph.sample(), graph.evaluate(graph.sample())
    from bench.scaling import tensorflow_models  # TensorFlow is slow to start.

    return tensorflow_models.write(folder, shape, form, size)


def make(destination: Path) -> None:
    shape, form, size = destination.name.split("-")
    with tempfile.TemporaryDirectory(dir=destination.parent) as temporary:
        folder = Path(temporary) / "case"
        folder.mkdir()
        sample, outputs = write_model(folder, shape, form, int(size))
        np.save(folder / "input.npy", sample)
        checked = np.linspace(0, len(outputs) - 1, MOST_CHECKED).astype(int)
        np.savez(folder / "expected.npz", **{str(index): outputs[index] for index in checked})
        folder.rename(destination)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for case in sys.argv[2:]:
        make(Path(sys.argv[1]) / case)
