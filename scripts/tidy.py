"""Runs clang-tidy on a built tree, skipping each file that has passed with the same text, headers and flags."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
SCOPE = BUILD / "scripts/libtidy-scope.so"


@dataclass(frozen=True)
class Unit:
    source: Path
    command: str
    # The project's own files that it reads, itself and generated ones included.
    reads: tuple[Path, ...]


def recorded_dependencies() -> dict[Path, list[Path]]:
    """Ninja's record of what each output was made from, less the system's headers."""
    listing = subprocess.run(["ninja", "-C", BUILD, "-t", "deps"], capture_output=True, text=True, check=True).stdout
    dependencies = {}
    for record in filter(str.strip, listing.split("\n\n")):
        heading, *lines = record.strip().splitlines()
        paths = (Path(os.path.normpath(BUILD / line.strip())) for line in lines if not line.startswith("    /usr/"))
        dependencies[BUILD / heading.partition(": #deps")[0]] = [path for path in paths if path.is_relative_to(ROOT)]
    return dependencies


def translation_units() -> list[Unit]:
    dependencies = recorded_dependencies()
    units = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source, command = Path(entry["file"]), entry["command"]
        reads = {source, *dependencies.get(BUILD / command.partition(" -o ")[2].split()[0], [])}
        units.append(Unit(source, command.replace(str(ROOT), ""), tuple(sorted(reads))))
    return units


@functools.cache
def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def findings(unit: Unit, clang_tidy: str, version: str, cache: Path) -> str:
    facts = [version, unit.command, *map(digest, (ROOT / ".clang-tidy", *unit.reads))]
    passed = cache / hashlib.sha256("\n".join(facts).encode()).hexdigest()
    if passed.exists():
        return ""
    command: list[str | Path] = [clang_tidy, "--quiet", "--load", SCOPE, "-p", BUILD, unit.source]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        return done.stdout or f"{unit.source}: clang-tidy ended with status {done.returncode}\n{done.stderr}"
    passed.touch()
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="sources; headers are checked where those include them")
    parser.add_argument("--clang-tidy", required=True)
    parser.add_argument("--cache", required=True, type=Path)
    options = parser.parse_args()

    options.cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.run([options.clang_tidy, "--version"], capture_output=True, text=True, check=True).stdout
    wanted = {file.resolve() for file in options.files}
    units = [unit for unit in translation_units() if unit.source in wanted]
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for report in filter(None, pool.map(lambda u: findings(u, options.clang_tidy, version, options.cache), units)):
            print(report, end="", flush=True)
            failures += 1
    print(f"clang-tidy: {failures} of {len(units)} files have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
