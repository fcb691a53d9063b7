"""The tests of the Beam handler. test_engines.py runs them in the environment that has Beam."""

import json
import os
from pathlib import Path

import apache_beam as beam
import grpc._server
import numpy as np
import pytest
from apache_beam.io.localfilesystem import LocalFileSystem
from apache_beam.ml.inference import base
from apache_beam.ml.inference.base import KeyedModelHandler, RunInference
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import tensmith
from tensmith.beam import TensmithModelHandler
from tests.docs.pages import delegated
from tests.engines.networks import SUM_AND_PRODUCT, WEIGHTS, layer, rows


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch, tmp_path):
    """The runner would listen on every interface."""
    listen = grpc._server._Server.add_insecure_port
    monkeypatch.setattr(grpc._server._Server, "add_insecure_port", lambda server, _: listen(server, "localhost:0"))
    monkeypatch.chdir(tmp_path)


def infer(handler, examples, **arguments):
    return [result.inference for result in handler.run_inference(examples, handler.load_model(), arguments)]


def lines_of(prefix):
    return [line for shard in Path().glob(f"{prefix}-*") for line in shard.read_text().splitlines()]


def test_the_pipeline_of_the_manual_runs_in_several_workers(monkeypatch):
    def note(result):
        Path(f"workers-{os.getpid()}").write_text(str(os.getpid()))
        np.testing.assert_allclose(result.inference, result.example @ WEIGHTS, atol=1e-5)
        return result

    tensmith.convert(layer().encode(), "model.tflite")
    np.savez("samples.npz", image=rows(40))
    monkeypatch.setattr(base, "RunInference", lambda handler: RunInference(handler) | "Note" >> beam.Map(note))
    (block,) = delegated("docs/distributed.md", __file__)
    exec(block, {})
    assert sorted(map(int, lines_of("classes"))) == sorted((rows(40) @ WEIGHTS).argmax(1))
    assert len(set(lines_of("workers")) - {str(os.getpid())}) == 2


def test_a_loaded_model_travels_with_a_keyed_pipeline():
    handler = KeyedModelHandler(TensmithModelHandler(tensmith.load(layer().encode()), max_batch_size=5))
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        (
            pipeline
            | beam.Create(enumerate(rows(12)))
            | RunInference(handler)
            | beam.MapTuple(lambda key, result: json.dumps([key, result.inference.tolist()]))
            | beam.io.WriteToText("results")
        )
    keys, results = zip(*sorted(map(json.loads, lines_of("results"))), strict=True)
    assert keys == tuple(range(12))
    np.testing.assert_allclose(results, rows(12) @ WEIGHTS, atol=1e-5)


@pytest.mark.parametrize("batch", ["?", 1, 4])
def test_any_number_of_examples_fits_any_batch(batch):
    handler = TensmithModelHandler(tensmith.load(layer(batch).encode()))
    np.testing.assert_allclose(infer(handler, rows(7).tolist()), rows(7) @ WEIGHTS, atol=1e-5)


def test_several_inputs_and_outputs_of_several_shapes():
    handler = TensmithModelHandler(tensmith.load(SUM_AND_PRODUCT.encode()))
    examples = [([1, 2], [3, 4]), {"arg1": [5], "arg0": [6]}, ([0, 1], [2, 2])]
    found = [[values.tolist() for values in each.values()] for each in infer(handler, examples)]
    assert found == [[[4, 6], [3, 8]], [[11], [30]], [[2, 3], [0, 2]]]
    assert infer(handler, [[2]], arg1=[[5]])[0]["result1"].tolist() == [10]
    assert handler.get_num_bytes([rows(1), (rows(1), rows(2))]) == 64
    with pytest.raises(tensmith.UsageError, match="an example has 1 inputs, but the model takes arg0"):
        infer(handler, [[1, 2]])


class Shelf(LocalFileSystem):
    """The working directory, under the scheme of a remote store."""

    @classmethod
    def scheme(cls):
        return "shelf"

    def _list(self, prefix):
        for path in Path().rglob("*"):
            if path.is_file() and f"shelf://{path}".startswith(prefix):
                yield beam.io.filesystem.FileMetadata(f"shelf://{path}", path.stat().st_size)

    def has_dirs(self):
        return False

    def exists(self, path):
        return Path(path.removeprefix("shelf://")).is_file()

    def open(self, path, *arguments):
        return super().open(path.removeprefix("shelf://"), *arguments)


def test_a_model_is_fetched_and_updated():
    Path("store").mkdir()
    Path("store/layer.mlir").write_text(layer())
    handler = TensmithModelHandler("shelf://store/absent", load_options={"engine": "reference"})
    with pytest.raises(FileNotFoundError, match="shelf://store/absent"):
        handler.load_model()
    handler.update_model_path("shelf://store/layer.mlir")
    (result,) = handler.run_inference(rows(1), handler.load_model())
    assert result.model_id == "shelf://store/layer.mlir"
    np.testing.assert_allclose(result.inference, rows(1)[0] @ WEIGHTS, atol=1e-5)


def test_a_folder_is_fetched():
    Path("store/export/1").mkdir(parents=True)
    node = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
    ports = " ".join(f'{side} {{ key: "x" value {{ name: "x:0" }} }}' for side in ("inputs", "outputs"))
    text = f'meta_graphs {{ graph_def {{ {node} }} signature_def {{ key: "serving_default" value {{ {ports} }} }} }}'
    Path("store/export/1/saved_model.pbtxt").write_text(text)
    np.testing.assert_array_equal(infer(TensmithModelHandler("shelf://store/export/"), rows(3)), rows(3))
