"""Takes the digit classifier through Tensmith: show, run, check against TensorFlow, time. It prints each command."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
BUILT = BUILD / "bin" / "tensmith"
SHADES = " .:+#"
TOLERANCE = 1e-4


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def train(folder: Path) -> None:
    script, model = HERE / "train.py", folder / "digits.tflite"
    if model.exists() and model.stat().st_mtime > script.stat().st_mtime:
        return
    heading("Train a digit classifier with Keras (once)")
    done = subprocess.run([sys.executable, script, folder], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"error: training failed:\n{done.stderr}")


def draw(image: Path) -> None:
    for row in np.load(image).reshape(8, 8):
        print("    " + "".join(2 * SHADES[round(pixel * (len(SHADES) - 1))] for pixel in row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tensmith", type=Path, default=BUILT if BUILT.exists() else shutil.which("tensmith") or BUILT)
    parser.add_argument("--folder", type=Path, default=BUILD / "digits", help="where the model and its data go")
    options = parser.parse_args()
    folder = Path(os.path.relpath(options.folder))

    def tensmith(verb: str, *flags: str) -> None:
        command = [os.path.relpath(options.tensmith), verb, str(folder / "digits.tflite"), *flags]
        print(f"$ {shlex.join(command)}", flush=True)
        if status := subprocess.run([options.tensmith, *command[1:]]).returncode:
            sys.exit(f"error: tensmith {verb} ended with status {status}")

    train(folder)
    labels = np.load(folder / "labels.npy")

    heading("What is in the model")
    tensmith("show")

    heading(f"Compile it and classify one handwritten {labels[0]}")
    draw(folder / "image.npy")
    tensmith("run", "--input", f"image={folder / 'image.npy'}")

    heading(f"Classify {len(labels)} digits that training never saw")
    tensmith("run", "--input", f"image={folder / 'images.npy'}", "--output-dir", str(folder))
    ours, theirs = np.load(folder / "out_0.npy"), np.load(folder / "tensorflow.npy")
    error = np.abs(ours - theirs).max()
    print(f"{np.sum(ours.argmax(axis=1) == labels)} of {len(labels)} are right.")
    print(f"The probabilities are within {error:.1e} of TensorFlow's.")
    if not error <= TOLERANCE:
        sys.exit(f"error: that is more than {TOLERANCE}")

    heading("Time one digit, kernel by kernel")
    tensmith("bench", "--input", f"image={folder / 'image.npy'}", "--profile")


if __name__ == "__main__":
    main()
