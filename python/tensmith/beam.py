"""A model handler for Apache Beam's RunInference. Importing this module needs Beam."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from apache_beam.io.filesystems import FileSystems
from apache_beam.ml.inference.base import ModelHandler, PredictionResult

from tensmith._arrays import Array, to_array
from tensmith.errors import MissingFileError, ShapeError, UsageError
from tensmith.model import Function, Port, load
from tensmith.options import PathLike

# The only input without its batch axis, or each by position in a tuple, or each by name.
Example: TypeAlias = Any


class TensmithModelHandler(ModelHandler[Example, PredictionResult, Function]):  # type: ignore[misc]
    """Stacks the examples of a batch, runs the model, and gives each example its row of the outputs.

    Args:
        model: A path or a URI of any of Beam's file systems, which each worker reads; or a loaded model, which travels
            with the pipeline. Either way a worker compiles for its own processor.
        load_options: The keywords of `tensmith.load` for a path, such as `signature` or `threads`.
        **handler_options: Those of Beam's ModelHandler, such as `max_batch_size` or `large_model`.
    """

    def __init__(
        self, model: PathLike | Function, *, load_options: Mapping[str, Any] | None = None, **handler_options: Any
    ) -> None:
        super().__init__(**handler_options)
        if isinstance(model, Function) and load_options:
            raise UsageError("the model is loaded already; give the options to tensmith.load")
        self._model = model if isinstance(model, Function) else os.fsdecode(model)
        self._load_options = dict(load_options or {})

    def load_model(self) -> Function:
        if isinstance(self._model, Function):
            return self._model
        if FileSystems.get_scheme(self._model) is None:
            return load(self._model, **self._load_options)
        with tempfile.TemporaryDirectory(prefix="tensmith-") as folder:
            return load(_download(self._model, Path(folder)), **{**self._load_options, "map": None})

    def update_model_path(self, model_path: str | None = None) -> None:
        self._model = model_path or self._model

    def run_inference(
        self, batch: Sequence[Example], model: Function, inference_args: Mapping[str, Any] | None = None
    ) -> Iterable[PredictionResult]:
        """`inference_args` are further inputs by name, the same for every batch and without a batch axis."""
        shared = dict(inference_args or {})
        ports = [port for port in model.inputs if not shared.keys() & set(port.names)]
        rows = [_inputs_of(example, ports) for example in batch]
        # Only examples of one shape can be stacked.
        groups: dict[tuple[Any, ...], list[int]] = {}
        for position, row in enumerate(rows):
            groups.setdefault(tuple((name, array.shape) for name, array in row.items()), []).append(position)
        fixed = next((port.shape[0] for port in ports if port.shape and port.shape[0]), None)
        inferences: dict[int, Any] = {}
        for group in groups.values():
            for part in _parts_of(group, fixed):
                # A fixed batch is filled up with copies of its last example.
                padded = part + part[-1:] * ((fixed or len(part)) - len(part))
                stacked = {name: np.stack([rows[position][name] for position in padded]) for name in rows[part[0]]}
                inferences.update(zip(part, _rows_of(model.run({**stacked, **shared}), len(padded)), strict=False))
        model_id = self._model if isinstance(self._model, str) else None
        return [PredictionResult(example, inferences[position], model_id) for position, example in enumerate(batch)]

    def get_num_bytes(self, batch: Sequence[Example]) -> int:
        parts = (example.values() if isinstance(example, Mapping) else _by_position(example) for example in batch)
        return sum(np.asarray(value).nbytes for values in parts for value in values)

    def get_metrics_namespace(self) -> str:
        return "BeamML_Tensmith"


def _download(uri: str, folder: Path) -> Path:
    """Copies a file, or all files under a folder."""
    root = uri.rstrip("/")
    found = FileSystems.match([f"{root}/**"])[0].metadata_list
    sources = {file.path: folder / file.path[len(root) + 1 :] for file in found if not file.path.endswith("/")}
    if not sources and not FileSystems.exists(uri):
        raise MissingFileError(f"there is no model at '{uri}'")
    single = folder / root.rpartition("/")[2]
    for source, target in (sources or {uri: single}).items():
        if not target.resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"the name of '{source}' leads out of the model's folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileSystems.open(source, compression_type="uncompressed") as reader, target.open("wb") as writer:
            while block := reader.read(1 << 24):
                writer.write(block)
    return folder if sources else single


def _by_position(example: Example) -> tuple[Any, ...]:
    return example if isinstance(example, tuple) else (example,)


def _inputs_of(example: Example, ports: Sequence[Port]) -> dict[str, Array]:
    if not isinstance(example, Mapping):
        values = _by_position(example)
        if len(values) != len(ports):
            raise UsageError(f"an example has {len(values)} inputs, but the model takes {', '.join(map(str, ports))}")
        example = {port.name: value for port, value in zip(ports, values, strict=True)}
    types = {name: port.element_type for port in ports for name in port.names}
    return {name: to_array(value, name, types.get(name)) for name, value in example.items()}


def _parts_of(positions: list[int], fixed: int | None) -> Iterable[list[int]]:
    """Beam varies the size of a batch, and each size is compiled. So a free batch runs in powers of two."""
    while positions:
        size = fixed or 1 << (len(positions).bit_length() - 1)
        yield positions[:size]
        positions = positions[size:]


def _rows_of(outputs: Mapping[str, Array], count: int) -> list[Any]:
    """For each example the only output, or else all by name."""
    for name, array in outputs.items():
        if array.shape[:1] != (count,):
            raise ShapeError(f"output '{name}' has the shape {array.shape}, not a row for each of {count} examples")
    if len(outputs) == 1:
        return list(*outputs.values())
    return [{name: array[row] for name, array in outputs.items()} for row in range(count)]
