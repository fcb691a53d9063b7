"""One module for each peer, with its best settings. Each defines `load(job) -> Loaded`, and runs in a worker."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bench.cases import Array, Case

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    case: Case
    route: str
    model: Path
    threads: int


@dataclass(frozen=True)
class Loaded:
    # One inference on inputs that are already in place, by the thinnest call that the peer's bindings offer.
    run: Callable[[], object]
    # One inference that returns the outputs in the case's order.
    answer: Callable[[], list[Array]]
    # The milliseconds of the last run, from a peer that times itself in native code.
    own_ms: Callable[[], float] | None = None


def arrange(wanted: Iterable[str], found: Sequence[tuple[Iterable[str], T]]) -> list[T]:
    """Puts a peer's tensors, each given with its names, in the case's order; by position if a converter renamed any."""
    by_name = {name: tensor for names, tensor in found for name in names}
    order = list(wanted)
    if all(name in by_name for name in order):
        return [by_name[name] for name in order]
    return [tensor for _, tensor in found]
