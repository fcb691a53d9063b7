"""The sweep's command-line options and its one fixture. harness.py says how to add a family."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--full-sweep", action="store_true", help="run every point of every grid, not a slice")
    parser.addoption("--sweep-seed", type=int, default=0, help="other values, and another slice")
    parser.addoption("--sweep-case", default="", help="only the cases whose name holds this text")


@pytest.fixture
def sweep(request, tmp_path):
    from harness import Sweep

    option = request.config.getoption
    return Sweep(tmp_path, option("--full-sweep"), option("--sweep-seed"), option("--sweep-case"))
