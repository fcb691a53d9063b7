"""Long work shows one line on a terminal, which is gone before anything else is printed."""

import contextlib
import os
import pty
import re
import subprocess
import termios

import pytest

ERASE = "\x1b[K"


@contextlib.contextmanager
def on_terminal(tensmith, *arguments, columns=80, kind="xterm"):
    """The process, and the pieces of text that its terminal receives."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    streams = {"stdout": terminal, "stderr": terminal}
    process = subprocess.Popen(
        tensmith.command(*arguments), cwd=tensmith.folder, env=os.environ | {"TERM": kind}, **streams
    )
    os.close(terminal)

    def pieces():
        # Reading fails once the process has ended.
        with contextlib.suppress(OSError):
            while piece := os.read(screen, 4096):
                yield piece.decode()

    try:
        yield process, pieces()
    finally:
        process.kill()
        process.wait()
        os.close(screen)


def received(tensmith, *arguments, **settings):
    with on_terminal(tensmith, *arguments, **settings) as (_, pieces):
        return "".join(pieces)


def lines_left(text):
    """What the screen shows in the end."""
    lines, column = [""], 0
    for piece in re.findall(r"\x1b\[K|[\r\n]|[^\r\n\x1b]+", text):
        if piece == "\n":
            lines.append("")
        elif piece == "\r":
            column = 0
        elif piece == ERASE:
            lines[-1] = lines[-1][:column]
        else:
            lines[-1] = lines[-1][:column] + piece + lines[-1][column + len(piece) :]
            column += len(piece)
    return lines


def test_the_line_leaves_no_trace(tensmith):
    text = received(tensmith, "bench", "affine.mlir", "--seconds=0.01")
    assert "timing [...................." in text
    assert re.fullmatch(r"median .* runs?\)", lines_left(text)[0])


def test_the_line_does_not_wrap(tensmith):
    drawn = re.findall(
        r"([^\r\x1b]*timing[^\r]*)\x1b\[K\r", received(tensmith, "bench", "affine.mlir", "--seconds=0.01", columns=20)
    )
    assert {len(line.removeprefix("[K")) for line in drawn} == {19}


def test_pipes_and_dumb_terminals_get_none(tensmith):
    assert "\r" not in tensmith("bench", "affine.mlir", "--seconds=0.01")
    assert received(tensmith, "bench", "affine.mlir", "--seconds=0.01", kind="dumb").startswith("median")


def test_an_error_is_the_first_line(tensmith):
    arguments = ("bench", "affine.mlir", "--seconds=0.01", "--html", "absent/page.html")
    text = received(tensmith, *arguments)
    assert "timing" in text
    assert lines_left(text) == [f"error: {tensmith.error(*arguments)}", ""]


@pytest.mark.slow
def test_work_of_unknown_length_is_named_while_it_lasts(tensmith):
    endless = tensmith.write(
        "endless.mlir", (tensmith.folder / "loop.mlir").read_text().replace("dense<1>", "dense<0>")
    )
    with on_terminal(tensmith, "bench", endless) as (process, pieces):
        assert any("warming up" in piece for piece in pieces)
        assert process.poll() is None
