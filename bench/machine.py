"""The machine that the figures come from."""

import functools
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@functools.cache
def processor() -> str:
    """The processor's name, with its family and model, since virtual machines often give only a brand."""
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in first.splitlines())}
    details = [f"{key} {fields[key]}" for key in ("cpu family", "model", "CPU part") if key in fields]
    return ", ".join([fields.get("model name", platform.machine()), *details])


@contextmanager
def confined(cores: int) -> Iterator[None]:
    """Holds this process and its new children to the last few cores, so no engine can use more than it was given."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-cores:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
