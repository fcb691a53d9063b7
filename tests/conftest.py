"""Keeps every test out of the user's cache of compiled code."""

import pytest


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TENSMITH_CACHE_DIR", str(folder))
    monkeypatch.delenv("TENSMITH_CACHE_MB", raising=False)
    return folder
