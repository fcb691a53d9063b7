"""Checks that dependencies run one way, by what the sources include and what their CMake files link.

A layer of src may use those before it in the list of CMakeLists.txt. The folders within a layer may not use each other
in a circle. Whatever is built over the C API may use nothing of the compiler, nor LLVM.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

CLIENTS = ("src/compat", "python", "include", "examples")
SUFFIXES = {".c", ".cpp", ".h", ".td", ".proto"}
INCLUDE = re.compile(r'^\s*(?:#\s*include|include|import)\s*["<]([^">]+)[">]', re.MULTILINE)
LIBRARY = re.compile(r"tensmith_(?:library|protos)\(([\w-]+)")
LINK = re.compile(r"\btensmith-([\w-]+)")


def layers_of(root: Path) -> list[str]:
    found = re.search(r"foreach\(layer ([^)]*)\)", (root / "CMakeLists.txt").read_text())
    if not found:
        sys.exit("error: CMakeLists.txt lists no layers")
    return found[1].split()


def includes_under(root: Path, folder: str) -> Iterator[tuple[Path, Path]]:
    for file in sorted((root / folder).rglob("*")):
        if file.suffix in SUFFIXES:
            for included in INCLUDE.findall(file.read_text()):
                yield file.relative_to(root), Path(included)


def links_under(root: Path, folder: str) -> Iterator[tuple[Path, Path]]:
    """Gives a library as the CMake file that makes it, in the form of an include."""
    files = sorted((root / "src").rglob("CMakeLists.txt"))
    homes = {name: file.relative_to(root / "src") for file in files for name in LIBRARY.findall(file.read_text())}
    for file in sorted((root / folder).rglob("CMakeLists.txt")):
        for name in LINK.findall(file.read_text()):
            if name in homes:
                yield file.relative_to(root), homes[name]


def faults_of(root: Path) -> Iterator[str]:
    layers = layers_of(root)
    for folder in sorted((root / "src").iterdir()):
        if folder.is_dir() and folder.name not in layers and f"src/{folder.name}" not in CLIENTS:
            yield f"src/{folder.name} is not among the layers of CMakeLists.txt"

    for position, layer in enumerate(layers):
        siblings: dict[str, set[str]] = {}
        for file, used in (*includes_under(root, f"src/{layer}"), *links_under(root, f"src/{layer}")):
            if used.parts[0] in layers[position + 1 :] or ".." in used.parts:
                yield f"{file} uses {used}, which is not of a layer before {layer}"
            elif used.parts[0] == layer and len(used.parts) > 2 and len(file.parts) > 3:
                siblings.setdefault(file.parts[2], set()).update({used.parts[1]} - {file.parts[2]})
        try:
            graphlib.TopologicalSorter(siblings).prepare()
        except graphlib.CycleError as error:
            yield f"the folders of src/{layer} use each other in a circle: {' <- '.join(error.args[1])}"

    for client in CLIENTS:
        for file, used in (*includes_under(root, client), *links_under(root, client)):
            if used.parts[0] in (*layers, "llvm", "mlir"):
                yield f"{file} uses {used}, but may use only the C API"


if __name__ == "__main__":
    sys.exit("\n".join(f"error: {fault}" for fault in faults_of(Path(__file__).resolve().parents[1])) or None)
