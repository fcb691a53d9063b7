"""The sweep's command-line options and its fixtures. harness.py and tf_harness.py say how to add a family."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--full-sweep", action="store_true", help="run every point of every grid, not a slice")
    parser.addoption("--sweep-seed", type=int, default=0, help="other values, and another slice")
    parser.addoption("--sweep-case", default="", help="only the cases whose name holds this text")


@pytest.fixture
def sweep_settings(request, tmp_path):
    option = request.config.getoption
    return tmp_path, option("--full-sweep"), option("--sweep-seed"), option("--sweep-case")


@pytest.fixture
def sweep(sweep_settings):
    from harness import Sweep

    return Sweep(*sweep_settings)


@pytest.fixture
def tf_sweep(sweep_settings):
    from tf_harness import GraphSweep

    return GraphSweep(*sweep_settings)


@pytest.fixture(params=[3, 2], ids=["keras3", "keras2"])
def keras_sweep(request, sweep_settings):
    from keras_harness import KerasSweep

    return KerasSweep(*sweep_settings, request.param)
