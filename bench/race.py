"""Times Tensmith and the peers on one case, on one thread count."""

import statistics
from collections.abc import Collection
from dataclasses import dataclass, field

from bench.cases import Case, EngineError
from bench.peers import Peers
from bench.routes import PEERS
from bench.tensmith import Tensmith
from bench.timing import Sampler, Schedule, interleave

OURS = "tensmith"
OURS_FAST = "tensmith-fast"
TITLES = {OURS: "Tensmith", OURS_FAST: "Tensmith fast"} | {key: peer.title for key, peer in PEERS.items()}


@dataclass(frozen=True)
class Lap:
    """An engine's times by one route, one for each round."""

    route: str
    rounds_ms: list[float]
    drift: str | None = None

    @property
    def ms(self) -> float:
        return statistics.median(self.rounds_ms)


@dataclass
class Race:
    case: str
    quantized: bool
    operations: int = 0
    # For each engine, its fastest route.
    laps: dict[str, Lap] = field(default_factory=dict)
    # For each engine that has no time, what went wrong.
    faults: dict[str, str] = field(default_factory=dict)

    def fastest(self, engines: Collection[str]) -> str | None:
        return min((engine for engine in self.laps if engine in engines), key=lambda e: self.laps[e].ms, default=None)

    def speedup(self, ours: str, rivals: Collection[str]) -> float | None:
        rival = self.fastest(rivals)
        return self.laps[rival].ms / self.laps[ours].ms if rival and ours in self.laps else None


def run_race(case: Case, engines: Collection[str], tensmith: Tensmith, peers: Peers, schedule: Schedule) -> Race:
    race = Race(case.name, case.quantized)
    samplers: dict[tuple[str, str], Sampler] = {}
    faults: dict[tuple[str, str], str] = {}
    for engine, rounding in ((OURS, "reference"), (OURS_FAST, "fast")):
        if engine in engines and (engine == OURS or case.quantized):
            flags = ("--rounding", rounding, "--threads", str(peers.threads))
            try:
                tensmith.check(case, *flags)
                race.operations = race.operations or tensmith.operations(case)
                samplers[engine, rounding] = tensmith.sampler(case, *flags)
            except EngineError as error:
                faults[engine, rounding] = str(error)

    entrants, refusals = peers.line_up(case, engines)
    samplers |= {(entrant.route.engine, entrant.route.name): entrant.sampler for entrant in entrants}
    drifts = {(entrant.route.engine, entrant.route.name): entrant.drift for entrant in entrants}
    times, dropouts = interleave(samplers, schedule)
    faults |= dropouts | {(route.engine, route.name): fault for route, fault in refusals.items()}

    for (engine, route), rounds_ms in times.items():
        lap = Lap(route, rounds_ms, drifts.get((engine, route)))
        if engine not in race.laps or lap.ms < race.laps[engine].ms:
            race.laps[engine] = lap
    for (engine, _), fault in faults.items():
        if engine not in race.laps:
            race.faults.setdefault(engine, fault)
    return race
