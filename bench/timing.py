"""How one engine is timed for a moment, and how several take turns."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from bench.cases import EngineError

Key = TypeVar("Key")
Clock = Callable[[], float]
# Times an engine for about so many seconds, and returns the milliseconds that one run takes.
Sampler = Callable[[float], float]

# Short runs are timed in batches of this length, so that reading the clock costs nothing.
BATCH_SECONDS = 1e-3
# What is left after subtracting a peer's overhead is noise once it is below this share of the measurement.
RESOLUTION = 0.05


@dataclass(frozen=True)
class Schedule:
    rounds: int
    seconds: float


def median_ms(run: Callable[[], object], seconds: float, clock: Clock = time.perf_counter) -> float:
    """The median time of a run. The first run only warms the caches, unless it takes several times the budget."""

    def batch(count: int) -> float:
        start = clock()
        for _ in itertools.repeat(None, count):
            run()
        return (clock() - start) / count

    first = batch(1)
    if first > max(3 * seconds, 0.25):
        return 1e3 * first
    deadline = clock() + seconds
    times = [batch(1)]
    while clock() < deadline:
        times.append(batch(max(1, int(BATCH_SECONDS / max(times[-1], 1e-7)))))
    return 1e3 * statistics.median(times)


def own_median_ms(run: Callable[[], object], last_ms: Callable[[], float], seconds: float) -> float:
    """The median by a clock that advances only by what the engine reports for each run."""
    elapsed = 0.0

    def timed_run() -> None:
        nonlocal elapsed
        run()
        elapsed += 1e-3 * last_ms()

    return median_ms(timed_run, seconds, lambda: elapsed)


def without_overhead(measured_ms: float, overhead_ms: float) -> float:
    return max(measured_ms - overhead_ms, RESOLUTION * measured_ms)


def interleave(samplers: Mapping[Key, Sampler], schedule: Schedule) -> tuple[dict[Key, list[float]], dict[Key, str]]:
    """Each engine's time in every round, and the complaint of each that dropped out. The order turns by one a round."""
    times: dict[Key, list[float]] = {key: [] for key in samplers}
    faults = {}
    order = list(samplers)
    for _ in range(schedule.rounds):
        for key in [key for key in order if key in times]:
            try:
                times[key].append(samplers[key](schedule.seconds))
            except EngineError as error:
                faults[key] = str(error)
                del times[key]
        order = order[1:] + order[:1]
    return times, faults
