"""Tables the flash and RAM of int8 models on a Cortex-M4, beside TFLite Micro's arena. Fails where ours is larger.

./dev python test -m bench.footprint MODEL.tflite...
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import PROGRAM
from bench.report import table

FLAGS = ["--target=thumbv7em-none-eabihf", "--cpu=cortex-m4", "--optimize=size"]
# Its allocator reports from C++, so it runs in a process of its own.
MICRO = """import sys
from tflite_micro.python.tflite_micro import runtime
runtime.Interpreter.from_file(sys.argv[1], arena_size=1 << 26).print_allocations()"""


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"error: {command[0]} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def total(pattern: str, text: str) -> int:
    numbers = re.findall(pattern, text, re.MULTILINE)
    if not numbers:
        sys.exit(f"error: found nothing like {pattern} in:\n{text}")
    return sum(map(int, numbers))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    header = ["Model", "File", "Flash: code", "Flash: data", "Arena", "RAM", "TFLite Micro: RAM", "of that, tensors"]
    rows = []
    larger = 0
    for model in parser.parse_args().models:
        with tempfile.TemporaryDirectory() as folder:
            output_of(PROGRAM, "compile", model, "-o", f"{folder}/net", *FLAGS)
            sections = output_of("arm-none-eabi-size", "-A", f"{folder}/net.o")
            text = Path(folder, "net.h").read_text()
        micro = output_of(sys.executable, "-c", MICRO, model)
        # Theirs holds the inputs and outputs, so ours is counted with them.
        ram, theirs = total(r"NET_(?:ARENA|STATE|ARG\d+|RESULT\d+)_SIZE (\d+)", text), total(r"total (\d+)", micro)
        figures = [
            model.stat().st_size,
            total(r"^\.text +(\d+)", sections),
            total(r"^\.(?:rodata|ARM\.exidx)\S* +(\d+)", sections),
            total(r"NET_ARENA_SIZE (\d+)", text),
            ram,
            theirs,
            total(r"head (\d+)", micro),
        ]
        rows.append([f"{model.parent.name}/{model.name}", *(f"{figure:,}" for figure in figures)])
        larger += ram > theirs
    print(table(header, rows))
    return 1 if larger else 0


if __name__ == "__main__":
    sys.exit(main())
