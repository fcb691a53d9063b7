"""The disk cache, between processes."""

import os
import platform
import resource
import subprocess

import numpy as np
import pytest

X = np.array([[1, 2, 3]], "float32")
# Ends a process in the middle of its first write to a file.
KILLER = """
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t write(int file, const void* data, size_t size) {
  syscall(SYS_write, file, data, size / 2);
  return raise(SIGKILL);
}
"""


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


def answers(tensmith, *prefix, **settings):
    done = tensmith.finish([*prefix, *tensmith.command("run", "affine.mlir", x=X)], **settings)
    return (done.returncode, done.stderr) == (0, "") and "[14.5, 0.25]" in done.stdout


def test_what_a_killed_writer_leaves_is_ignored_and_cleared(tensmith, cache_folder):
    command = tensmith.command("run", "affine.mlir", x=X)
    tensmith.write("killer.c", KILLER)
    subprocess.run(["gcc", "-shared", "-fPIC", "killer.c", "-o", "killer.so"], cwd=tensmith.folder, check=True)
    killed = tensmith.finish(command, env=os.environ | {"LD_PRELOAD": "./killer.so"})
    assert killed.returncode == -9
    assert [(file.suffix, file.stat().st_size > 0) for file in cache_folder.iterdir()] == [(".tmp", True)]
    assert answers(tensmith)
    assert {file.suffix for file in cache_folder.iterdir()} == {".entry"}


def test_a_write_that_fails_leaves_nothing(tensmith, cache_folder):
    assert answers(tensmith, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)))
    assert not list(cache_folder.iterdir())


@pytest.mark.parametrize("options", ["size=4k", "ro"])
def test_a_home_that_is_full_or_read_only(tensmith, monkeypatch, options):
    (tensmith.folder / "home").mkdir()
    mount = f"mount -t tmpfs -o {options} none home"
    apart = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if tensmith.finish([*apart, mount]).returncode != 0:
        pytest.skip("this user cannot mount a file system of its own")
    monkeypatch.delenv("TENSMITH_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tensmith.folder / "home"))
    script = f'{mount} && (yes >home/ballast) 2>/dev/null; "$@" && test -z "$(find home -name \\*.entry\\*)"'
    assert answers(tensmith, *apart, script, "sh")


def test_it_is_private(tensmith, cache_folder, monkeypatch):
    folder = cache_folder / "made"
    monkeypatch.setenv("TENSMITH_CACHE_DIR", str(folder))
    assert answers(tensmith, umask=0)
    assert folder.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}


def link_elsewhere(file):
    file.symlink_to(file.rename(file.with_suffix(".moved")))


def give_away(file):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(file, 12345, -1)


@pytest.mark.parametrize("expose", [lambda file: file.chmod(0o666), link_elsewhere, give_away])
def test_code_that_another_user_may_have_written_is_not_run(tensmith, cache_folder, expose):
    assert [is_cached(tensmith), is_cached(tensmith)] == [False, True]
    for file in list(cache_folder.iterdir()):
        expose(file)
    assert [is_cached(tensmith), is_cached(tensmith)] == [False, True]


def test_settings_from_the_environment(tensmith, monkeypatch):
    monkeypatch.setenv("TENSMITH_CACHE_DIR", str(tensmith.folder / "affine.mlir"))
    assert [is_cached(tensmith), is_cached(tensmith)] == [False, False]
    monkeypatch.delenv("TENSMITH_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tensmith.folder / "home"))
    assert [is_cached(tensmith), is_cached(tensmith)] == [False, True]
    assert list((tensmith.folder / "home/tensmith").iterdir())
    monkeypatch.setenv("TENSMITH_CACHE_MB", "much")
    assert tensmith.error("run", "affine.mlir", x=X) == "TENSMITH_CACHE_MB must be a number of megabytes, but is 'much'"
