"""Turns races into tables of times, and sets them against the targets for speed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bench.race import OURS, OURS_FAST, TITLES, Race
from bench.report import MISSING, Comparison, Section, figure, times
from bench.routes import PEERS


@dataclass(frozen=True)
class Goal:
    title: str
    ours: str
    rivals: Collection[str]
    least_mean: float | None = None
    least_each: float | None = None


FLOAT_GOALS = (Goal("vs fastest peer", OURS, PEERS, 1.3, 1.0),)
INT8_GOALS = (
    Goal("exact vs LiteRT", OURS, ["litert"], 1.3, 1.0),
    Goal("fast vs fastest peer", OURS_FAST, PEERS, 1.0),
)
CASE_GOALS = (Goal("vs LiteRT", OURS, ["litert"], 1.5, 1.0),)


@dataclass(frozen=True)
class Heat:
    """Races that share a table."""

    title: str
    goals: Sequence[Goal]
    races: Sequence[Race]


@dataclass(frozen=True)
class Peak:
    """Billions of operations a second."""

    f32: float
    int8: float

    def share(self, race: Race, engine: str | None) -> str:
        if engine not in race.laps or not race.operations:
            return MISSING
        return f"{race.operations / (1e6 * race.laps[engine].ms * (self.int8 if race.quantized else self.f32)):.0%}"


def time_cell(race: Race, engine: str) -> str:
    if lap := race.laps.get(engine):
        return figure(lap.ms) + ("*" if lap.drift else "")
    return "failed" if engine in race.faults else MISSING


def compare(heat: Heat, goal: Goal) -> Comparison:
    """A case that no rival can run is left out; one that Tensmith cannot run misses the target."""
    contested = [race for race in heat.races if race.fastest(goal.rivals) and goal.ours in race.laps | race.faults]
    ratios = {race.case: race.speedup(goal.ours, goal.rivals) for race in contested}
    return Comparison(f"{heat.title}, {goal.title}", ratios, goal.least_mean, goal.least_each)


def tabulate(heat: Heat, peak: Peak | None) -> Section:
    engines = [engine for engine in TITLES if any(engine in race.laps | race.faults for race in heat.races)]
    header = ["Model", *(TITLES[engine] for engine in engines), *(goal.title for goal in heat.goals)]
    section = Section(f"{heat.title}: milliseconds a run", header + (["Of peak", "Fastest peer's"] if peak else []))
    for race in heat.races:
        row = [race.case, *(time_cell(race, engine) for engine in engines)]
        row += [times(race.speedup(goal.ours, goal.rivals)) for goal in heat.goals]
        section.rows.append(row + ([peak.share(race, OURS), peak.share(race, race.fastest(PEERS))] if peak else []))
        section.notes += [f"{race.case}, {TITLES[engine]}: {fault}" for engine, fault in race.faults.items()]
        section.failed |= bool(race.faults.keys() - PEERS.keys())
    if any(lap.drift for race in heat.races for lap in race.laps.values()):
        section.notes.insert(0, "`*` marks an answer that is outside the tolerance, yet near enough to be timed.")
    section.comparisons = [compare(heat, goal) for goal in heat.goals]
    return section
