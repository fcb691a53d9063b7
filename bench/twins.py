"""Times each float network, as Tensmith gets it by another route, against its TFLite twin."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench import store
from bench.cases import SAVED_MODEL, Case
from bench.costs import Outcome, survey
from bench.machine import confined
from bench.report import Section, figure
from bench.tensmith import Tensmith, TensmithError
from bench.timing import Schedule, interleave


@dataclass(frozen=True)
class Route:
    title: str
    # How much more time than the twin's it may take.
    allowance: float
    model: Callable[[Case, Tensmith], Path]


def saved_model(case: Case, _: Tensmith) -> Path:
    return case.folder / SAVED_MODEL


def written(verb: str, file: str, *flags: str) -> Callable[[Case, Tensmith], Path]:
    """What a command of Tensmith makes of the SavedModel."""

    def write(case: Case, tensmith: Tensmith) -> Path:
        target = tensmith.scratch / file
        tensmith.call(verb, replace(case, model=saved_model(case, tensmith), outputs={}), "-o", str(target), *flags)
        return target

    return write


ROUTES = {
    "saved_model": Route("SavedModel", 0.05, saved_model),
    "graphdef": Route("Frozen graph", 0.05, written("convert", "twin.pb", "--no-verify")),
    "keras": Route("Keras file", 0.05, lambda case, _: store.keras_file(case)),
    "stablehlo": Route("StableHLO", 0.10, written("convert", "twin.mlir", "--to", "stablehlo", "--no-verify")),
    "library": Route("Shared library", 0.05, written("compile", "twin.so")),
}


def by_position(case: Case, model: Path) -> Case:
    """Each format has its own names for the inputs and outputs."""
    inputs = {f"arg{position}": file for position, file in enumerate(case.inputs.values())}
    outputs = {f"result{position}": file for position, file in enumerate(case.outputs.values())}
    return replace(case, model=model, inputs=inputs, outputs=outputs)


def race_twins(route: Route, cases: Sequence[Case], tensmith: Tensmith, schedule: Schedule) -> Section:
    def measure(case: Case) -> Outcome:
        other = by_position(case, route.model(case, tensmith))
        tensmith.check(other)
        rounds, faults = interleave({"twin": tensmith.sampler(case), "route": tensmith.sampler(other)}, schedule)
        for fault in faults.values():
            raise TensmithError(fault)
        twin, ours = (statistics.median(rounds[key]) for key in ("twin", "route"))
        return [figure(twin), figure(ours)], [twin / ours]

    title = f"{route.title}: milliseconds a run"
    with confined(1):
        return survey(title, ["TFLite twin", route.title], {"vs twin": 1 / (1 + route.allowance)}, cases, measure)


def twins(routes: Sequence[str], cases: Sequence[Case], tensmith: Tensmith, schedule: Schedule) -> Iterator[Section]:
    for route in routes:
        yield race_twins(ROUTES[route], [case for case in cases if case.saved_model], tensmith, schedule)
