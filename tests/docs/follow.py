"""Does what a page says, in the current folder: python -m tests.docs.follow PAGE"""

import re
import subprocess
import sys
import types
from pathlib import Path

from tests.docs.pages import Page, drives_project


def shell(script):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], text=True, errors="replace", **streams)


def without_figures(line):
    """Times and values differ between machines, and with them units and the widths of columns."""
    return " ".join(re.sub(r"-?\d+(\.\d+)?(e[-+]?\d+)?( [kMGum]?(B|s|FLOP|OP)\b)?", "0", line).split())


def first_missing(shown, printed):
    """The first of the shown lines that was not printed after those before it."""
    remaining = map(without_figures, printed)
    for line in filter(str.strip, shown):
        pattern = ".*".join(re.escape(part.strip()) for part in without_figures(line).split("..."))
        if line.strip() != "..." and not any(re.fullmatch(pattern, candidate) for candidate in remaining):
            return line
    return None


def run_session(text, where):
    for exchange in re.split(r"^\$ ", text.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, *shown = exchange.splitlines()
        if drives_project(command):
            continue
        done = shell(command)
        if (done.returncode != 0) != any(line.startswith("error: ") for line in shown):
            sys.exit(f"{where}: `{command}` ends with status {done.returncode}:\n{done.stdout}")
        if missing := first_missing(shown, done.stdout.splitlines()):
            sys.exit(f"{where}: `{command}` does not print '{missing}', but:\n{done.stdout}")


def run_script(text, where):
    lines = [line for line in text.replace("\\\n", " ").splitlines() if not drives_project(line)]
    done = shell("\n".join(["set -x", *lines]))
    if done.returncode:
        sys.exit(f"{where}: the block ends with status {done.returncode}:\n{done.stdout}")


def follow(page):
    # What a block defines can be pickled, as in a script.
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    for block in page.blocks():
        where = f"{page.path}:{block.line}"
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text)
        elif block.runner:
            continue
        elif block.language == "sh":
            run_script(block.text, where)
        elif block.language == "console":
            run_session(block.text, where)
        elif block.language == "python":
            exec(compile("\n" * block.line + block.text, page.path, "exec"), vars(script))


if __name__ == "__main__":
    follow(Page(sys.argv[1]))
