"""Runs a model over the rows of an array with Ray Data, in several processes of this machine.

./dev python engines examples/ray_data/predict.py model.tflite images.npy predictions.npz
"""

import argparse
import contextlib
import math
import os
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import tensmith

# Ray reads these when it is imported. Without a cluster, it keeps to the loopback address.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import ray

Batch = dict[str, Any]


class Predictor:
    """Each actor unpickles the model, and compiles it for its own processor."""

    def __init__(self, model: tensmith.Model) -> None:
        self.model = model

    def __call__(self, batch: Batch) -> Batch:
        rows = batch["row"]
        return {**self.model.run(batch["data"]), "row": rows, "worker": np.full(len(rows), os.getpid())}


@contextlib.contextmanager
def local_ray(workers: int) -> Iterator[None]:
    """Starts a Ray that talks to nothing else. On a cluster, `ray.init()` replaces all of this.

    Even with its statistics off, Ray asks the clouds' metadata addresses where it runs, unless the home folder has a
    cluster's configuration. It asks about TPUs too, unless it is told their number.
    """
    with tempfile.TemporaryDirectory(prefix="ray-") as home:
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n")
        cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        with mock.patch.dict(os.environ, HOME=home, XDG_CACHE_HOME=cache, PYTHONUSERBASE=site.getuserbase()):
            ray.init(
                "local",
                num_cpus=workers,
                num_gpus=0,
                resources={"TPU": 0},
                object_store_memory=256 << 20,
                include_dashboard=False,
                logging_level="warning",
                _temp_dir=home,
            )
        try:
            yield
        finally:
            ray.shutdown()


def predict(model: tensmith.Model, inputs: Any, workers: int, batch_size: int) -> Batch:
    """Returns each output in the order of the rows, and the process that computed each row."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.wait_for_min_actors_s = 600
    rows = [{"row": number, "data": data} for number, data in enumerate(inputs)]
    dataset = ray.data.from_items(rows, override_num_blocks=math.ceil(len(rows) / batch_size))
    pool = ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=1)
    results = dataset.map_batches(Predictor, fn_constructor_args=(model,), compute=pool, batch_size=batch_size)
    columns: Batch = results.take_batch(len(inputs))
    order = np.argsort(columns.pop("row"))
    return {name: column[order] for name, column in columns.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a model with one input, whose first dimension is free")
    parser.add_argument("inputs", help="a .npy file with a row for each example")
    parser.add_argument("outputs", help="the .npz file to write")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=8)
    arguments = parser.parse_args()

    model, inputs = tensmith.load(arguments.model), np.load(arguments.inputs)
    with local_ray(arguments.workers):
        outputs = predict(model, inputs, arguments.workers, arguments.batch_size)
    np.savez(arguments.outputs, **outputs)
    print(f"{len(inputs)} rows from {len(set(outputs['worker']))} worker processes")


if __name__ == "__main__":
    main()
