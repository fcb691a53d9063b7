"""Generated networks and converted models, made on first use and kept in the user's cache folder."""

import functools
import hashlib
import os
import resource
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from bench.cases import KERAS_FILE, Case, EngineError, read_case
from bench.catalog import EMPTY, Network
from bench.machine import processor
from bench.routes import Command, Conversion, Route

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensmith-dev" / "bench"
CONVERSION_CPU_SECONDS = 300


def generate(name: str, *arguments: str | Path) -> None:
    print(f"making {name}", file=sys.stderr)
    made = subprocess.run([sys.executable, "-m", "bench.generate", *arguments], capture_output=True)
    if made.returncode:
        sys.exit(f"error: cannot make {name}:\n{made.stderr.decode(errors='replace')}")


def network_case(network: Network, precision: str) -> Case:
    suite = ROOT / network.suite
    folder = suite / f"{network.name}_{precision}"
    if not folder.is_dir():
        generate(network.name, suite, network.name)
    case = read_case(folder)
    assert case is not None
    return case


def keras_file(case: Case) -> Path:
    """The network of a float case as Keras saves it."""
    file = case.folder / KERAS_FILE
    if not file.exists():
        generate(f"{case.name}/{KERAS_FILE}", "--keras", case.folder.parent, case.name.removesuffix("_f32"))
    return file


def empty_case() -> Case:
    return network_case(EMPTY, "f32")


@functools.cache
def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def folder_for(case: Case, kind: str, versions: list[str]) -> Path:
    """A place for what depends on this model, this processor and these packages' versions."""
    key = hashlib.sha256(" ".join([digest(case.model), processor(), *versions]).encode()).hexdigest()[:12]
    folder = ROOT / kind / f"{case.name}-{key}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write(file: Path, text: str) -> None:
    staged = file.with_name(f"{file.name}.{os.getpid()}")
    staged.write_text(text)
    staged.rename(file)


def limit_cpu_time() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CONVERSION_CPU_SECONDS, CONVERSION_CPU_SECONDS + 5))


def attempt(commands: list[Command]) -> str | None:
    """Runs converters in turn, and returns the complaint of the first that fails."""
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", preexec_fn=limit_cpu_time)
        if done.returncode:
            lines = done.stderr.strip().splitlines()
            errors = [line for line in lines if "error:" in line.lower()]
            if done.returncode < 0 or not errors:
                return f"the converter ended with status {done.returncode}"
            return (errors[-1] if "Traceback" in done.stderr else errors[0])[:200]
    return None


def converted(case: Case, conversion: Conversion) -> Path:
    """A converter's refusal is kept too, since finding it out can take as long as a conversion."""
    versions = [metadata.version(package) for package in conversion.packages]
    target = folder_for(case, "converted", versions) / conversion.file
    refusal = target.with_suffix(".refused")
    if not target.exists() and not refusal.exists():
        print(f"converting {case.name} to {conversion.file}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=target.parent) as temporary:
            staged = Path(temporary) / conversion.file
            if complaint := attempt(conversion.commands(case, staged)):
                write(refusal, complaint)
            else:
                staged.rename(target)
    if not target.exists():
        raise EngineError(refusal.read_text())
    return target


def model_for(case: Case, route: Route) -> Path:
    return converted(case, route.conversion) if route.conversion else case.model
