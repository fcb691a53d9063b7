"""Nothing that users rely on may go: C symbols and constants, Python names and parameters, commands and flags."""

import pytest

from tests.package import surface


@pytest.fixture(scope="module")
def present():
    return surface.present()


def test_no_entry_has_disappeared(present):
    assert sorted(surface.listed() - present) == []


def test_every_entry_is_listed(present):
    assert sorted(present - surface.listed()) == [], (
        "if they are meant to stay: ./dev python test -m tests.package.surface"
    )


def test_a_parameter_that_moves_or_loses_its_name_is_another_entry():
    assert list(surface.parameters(lambda path, threads, *, engine: None)) == ["0:path", "1:threads", "engine"]
    assert list(surface.parameters(lambda threads, /, path, **more: None)) == ["0", "1:path", "**"]
