"""The disk cache, between processes."""

import platform
import subprocess

import numpy as np
import pytest

X = np.array([[1, 2, 3]], "float32")


def is_cached(tensmith, *flags, x=X):
    return tensmith.json("bench", "affine.mlir", "--seconds=0", *flags, x=x)["cached"]


def test_whatever_changes_the_code_changes_the_key(tensmith):
    assert not is_cached(tensmith)
    assert is_cached(tensmith, x=-X)
    flags = ["--threads=2", "--rounding=fast", "--no-fold", "--output=sum", "--disable=merge-lookups"]
    for flag in [*flags, "--cpu=x86-64" if platform.machine() == "x86_64" else "--cpu=generic"]:
        assert [is_cached(tensmith, flag), is_cached(tensmith, flag)] == [False, True], flag
    assert not is_cached(tensmith, x=np.vstack([X, X]))
    assert is_cached(tensmith)


def test_the_key_is_the_content_not_the_name(tensmith):
    text = (tensmith.folder / "affine.mlir").read_text()
    assert tensmith.outputs("affine.mlir", x=X)[0].tolist() == [[14.5, 0.25]]
    assert tensmith.json("bench", tensmith.write("copy", text), "--seconds=0")["cached"]
    tensmith.write("affine.mlir", text.replace("[0.5, -0.25]", "[1.5, -0.25]"))
    assert tensmith.outputs("affine.mlir", x=X)[0].tolist() == [[15.5, 0.25]]


def test_no_cache_neither_reads_nor_writes(tensmith, cache_folder):
    assert not is_cached(tensmith, "--no-cache")
    assert not list(cache_folder.iterdir())
    assert not is_cached(tensmith)
    assert not is_cached(tensmith, "--no-cache")


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:-1] + b"\xa5"])
def test_a_damaged_entry_is_replaced(tensmith, cache_folder, damage):
    tensmith.outputs("affine.mlir", x=X)
    entries = {file: file.read_bytes() for file in cache_folder.iterdir()}
    assert entries
    for file, data in entries.items():
        file.write_bytes(damage(data))
        assert tensmith.outputs("affine.mlir", x=X)[0].tolist() == [[14.5, 0.25]]
        assert file.read_bytes() == data


def test_processes_may_fill_it_at_once(tensmith, cache_folder):
    command = tensmith.command("run", "affine.mlir", x=X)
    runs = [subprocess.Popen(command, cwd=tensmith.folder, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    for run in runs:
        assert "[14.5, 0.25]" in run.communicate()[0]
        assert run.returncode == 0
    assert {file.suffix for file in cache_folder.iterdir()} == {".entry"}
    assert is_cached(tensmith)


def test_settings_from_the_environment(tensmith, monkeypatch):
    monkeypatch.setenv("TENSMITH_CACHE_DIR", str(tensmith.folder / "affine.mlir"))
    assert [is_cached(tensmith), is_cached(tensmith)] == [False, False]
    monkeypatch.delenv("TENSMITH_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tensmith.folder / "home"))
    assert [is_cached(tensmith), is_cached(tensmith)] == [False, True]
    assert list((tensmith.folder / "home/tensmith").iterdir())
    monkeypatch.setenv("TENSMITH_CACHE_MB", "much")
    assert tensmith.error("run", "affine.mlir", x=X) == "TENSMITH_CACHE_MB must be a number of megabytes, but is 'much'"
