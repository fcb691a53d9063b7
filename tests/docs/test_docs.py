"""The commands in the docs and in --help work, and the links lead somewhere."""

import functools
import hashlib
import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import MANUAL, PAGES, ROOT, RUNNABLE, Page, drives_project, words_of

LLVM = os.environ.get("TENSMITH_LLVM_ROOT", "/usr/lib/llvm-22")
PROGRAM = ROOT / "build/bin/tensmith"


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def for_each(paths):
    return pytest.mark.parametrize("page", [Page(path) for path in paths], ids=[name_of(path) for path in paths])


@functools.cache
def output_of(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def help_of(*command):
    return output_of(PROGRAM, *command, "--help")


def program_commands():
    return re.findall(r"^  (\w+) ", help_of().partition("Subcommands:")[2].partition("Examples:")[0], re.MULTILINE)


@pytest.fixture(scope="module")
def fixtures(pytestconfig):
    """Kept between runs for as long as their script and the environment are the same."""
    script = Path(__file__).with_name("fixtures.py")
    key = hashlib.sha256(script.read_bytes() + sys.prefix.encode()).hexdigest()[:12]
    kept = pytestconfig.cache.mkdir("docs") / key
    if not kept.exists():
        shutil.rmtree(kept.parent)
        staged = kept.with_suffix(".part")
        staged.mkdir(parents=True)
        done = subprocess.run([sys.executable, script, staged], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        staged.rename(kept)
    return kept


@pytest.fixture
def follow(fixtures, tmp_path, pytestconfig):
    """Runs a page in a folder that holds the fixtures, the examples and the build."""
    folder = shutil.copytree(fixtures, tmp_path / "project")
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "build").mkdir()
    for part in ("bin", "lib", "include"):
        (folder / "build" / part).symlink_to(ROOT / "build" / part)
    environment = os.environ | {
        "PATH": f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}:{LLVM}/bin",
        "PYTHONPATH": ":".join(map(str, pytestconfig.getini("pythonpath"))),
    }

    def run(path):
        command = [sys.executable, "-m", "tests.docs.follow", path]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
        return done.stderr or f"status {done.returncode}" if done.returncode else None

    return run


def has_commands(path):
    return any(block.language in RUNNABLE and not block.runner for block in Page(path).blocks())


@pytest.mark.slow
@for_each([*filter(has_commands, PAGES)])
def test_commands_work(page, follow):
    if failure := follow(page.path):
        pytest.fail(failure, pytrace=False)


@pytest.mark.slow
def test_examples_in_help_work(follow, tmp_path):
    """Each command's examples stand alone, so what one wrote is removed before the next."""
    blocks = []
    for command in ["", *program_commands()]:
        examples = help_of(*command.split()).partition("Examples:")[2].strip()
        assert f"tensmith {command}" in examples, f"the help of '{command}' has no example of it"
        blocks.append(f"```sh\ncp -r . ../for-{command}\ncd ../for-{command}\n{examples}\n```\n")
    assert len(blocks) > 10
    (tmp_path / "help.md").write_text("\n".join(blocks))
    if failure := follow(tmp_path / "help.md"):
        pytest.fail(failure, pytrace=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```sh\ntensmith show absent.tflite | cat\ntrue\n```", "status 1"),
        ("```console\n$ tensmith show model.tflite\nsignature other\n```", "does not print 'signature other'"),
        ("```console\n$ tensmith show model.tflite\nerror: ...\n```", "status 0"),
        ("```python\nx = 1\n```\n\n```python\nassert x == 2\n```", "line 6"),
    ],
)
def test_a_wrong_page_fails(follow, tmp_path, text, cause):
    (tmp_path / "page.md").write_text(text)
    assert cause in follow(tmp_path / "page.md")


@for_each(PAGES)
def test_no_command_escapes(page):
    for block in page.blocks():
        where = f"{name_of(page.path)}:{block.line}"
        if block.runner:
            source = " ".join((ROOT / block.runner).read_text().replace("\\\n", " ").split())
            if not ("delegated(" in source and re.search(f"""["']{re.escape(name_of(page.path))}["']""", source)):
                absent = [command for command in block.commands() if command not in source]
                assert not absent, f"{where}: {block.runner} neither holds these commands nor calls delegated()"
        elif block.language not in RUNNABLE and not block.file:
            assert block.language not in ("bash", "shell", "py", "pycon"), f"{where}: use one of {RUNNABLE}"
            looks_runnable = re.search(r"^(\$ |\./dev |pip |(build/bin/)?tensmith \w)", block.text, re.MULTILINE)
            assert not looks_runnable, f"{where}: mark the block as one of {RUNNABLE}"


def long_flags(words):
    return [word.partition("=")[0] for word in words if re.match(r"--\w", word)]


def check_project_command(command):
    program, *words = words_of(command)
    assert (ROOT / program).exists()
    if program == "./dev" and words:
        assert re.search(rf"^  {words[0]}\b", output_of("./dev", "help"), re.MULTILINE), command
    for before, word in itertools.pairwise(words):
        if before == "-m" and word != "pytest":
            assert any((ROOT / word.replace(".", "/")).with_suffix(end).exists() for end in ("", ".py")), command
        elif re.match(r"(bench|examples|python|scripts|src|tests|tools)/", word):
            assert any(ROOT.glob(word.partition("::")[0].rstrip("/"))), f"{command}: there is no {word}"
    for flag in long_flags(words):
        assert flag == "--help" or flag in script_flags(), f"{command}: no script has {flag}"


@functools.cache
def script_flags():
    folders = ("bench", "examples", "scripts", "tests")
    sources = "".join(path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.py"))
    declared = re.findall(r'(?<=[(\s])"(--[\w-]+)"', sources)
    return {*declared, *re.findall(r"--[\w-]+", output_of("./dev", "help"))}


def check_program_command(command):
    _, verb, *words = command.split()
    assert verb in program_commands() or verb.startswith("--") or verb.isupper(), f"{command}: no such command"
    for flag in long_flags(words):
        assert re.search(rf"{flag}\b", help_of(verb)), f"{command}: --help does not list {flag}"


@for_each(PAGES)
def test_commands_that_are_not_run_exist(page):
    for block in page.blocks():
        for command in filter(drives_project, block.commands() if block.language in ("sh", "console") else []):
            check_project_command(command)
            start = " ".join(command.split()[:2])
            in_ci = command.startswith(".ci/run") or start in (ROOT / ".ci/run").read_text()
            assert in_ci or block.runner, f".ci/run does not run {start}"
    for span in page.spans():
        if drives_project(span):
            check_project_command(span)
        elif re.match(r"(build/bin/)?tensmith \S", span):
            check_program_command(span)
        elif span.startswith("ctest "):
            assert "Total Tests: 0" not in output_of(*words_of(span), "--show-only"), span


@for_each(PAGES)
def test_links_resolve(page):
    for link in page.links():
        url = urlsplit(link)
        if url.scheme:
            continue
        target = (page.path.parent / unquote(url.path)).resolve() if url.path else page.path
        assert target.exists(), f"{link} leads nowhere"
        if url.fragment:
            assert unquote(url.fragment) in Page(target).anchors(), f"{link}: there is no such heading"


def test_every_page_can_be_reached_from_the_readme():
    reached, pending = set(), [MANUAL[0]]
    while pending:
        path = pending.pop()
        if path in MANUAL and path not in reached:
            reached.add(path)
            pending += [(path.parent / unquote(urlsplit(link).path)).resolve() for link in Page(path).links()]
    assert sorted(map(name_of, set(MANUAL) - reached)) == []
