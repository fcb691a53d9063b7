"""Everything but the races: the gain from a second thread, the time to start, and memory."""

from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from bench.cases import Case, EngineError
from bench.engines import Job
from bench.machine import confined
from bench.report import MISSING, Comparison, Section, figure, times
from bench.tensmith import Tensmith, TensmithError
from bench.timing import Schedule, interleave
from bench.worker import Session, Worker

MEGABYTE = 1e6
THREADED_FROM_MS = 5
START_TRIES = 3
# Compiling may take this many times the packed weights, and this much more.
WEIGHT_COPIES = 3
MEMORY_ALLOWANCE = 200 * MEGABYTE

# A case's cells and its ratio for each target, or None if the case does not count.
Outcome = tuple[list[str], list[float]] | None


def survey(
    title: str, columns: list[str], targets: dict[str, float], cases: Sequence[Case], measure: Callable[[Case], Outcome]
) -> Section:
    section = Section(title, ["Model", *columns, *targets])
    ratios: list[dict[str, float | None]] = [{} for _ in targets]
    for case in cases:
        try:
            outcome = measure(case)
        except EngineError as error:
            section.rows.append([case.name, *[MISSING] * (len(section.header) - 1)])
            section.notes.append(f"{case.name}: {error}")
            if isinstance(error, TensmithError):
                section.failed = True
                for column in ratios:
                    column[case.name] = None
            continue
        if outcome:
            cells, values = outcome
            section.rows.append([case.name, *cells, *map(times, values)])
            for column, value in zip(ratios, values, strict=True):
                column[case.name] = value
    for (name, least), column in zip(targets.items(), ratios, strict=True):
        section.comparisons.append(Comparison(f"{title.partition(':')[0]}, {name}", column, least_each=least))
    return section


def two_threads(cases: Sequence[Case], tensmith: Tensmith, schedule: Schedule) -> Section:
    def measure(case: Case) -> Outcome:
        one, two = ("--threads", "1"), ("--threads", "2")
        if tensmith.sampler(case, *one)(schedule.seconds) <= THREADED_FROM_MS:
            return None
        if not all(map(np.array_equal, tensmith.check(case, *one), tensmith.answers(case, *two))):
            raise TensmithError("two threads give another answer than one")
        rounds, faults = interleave({flags: tensmith.sampler(case, *flags) for flags in (one, two)}, schedule)
        for fault in faults.values():
            raise TensmithError(fault)
        alone, together = (float(np.median(rounds[flags])) for flags in (one, two))
        return [figure(alone), figure(together)], [alone / together]

    with confined(2):
        return survey("Two threads: milliseconds a run", ["One", "Two"], {"vs one": 1.7}, cases, measure)


def first_compile(cases: Sequence[Case], tensmith: Tensmith) -> Section:
    def xla_ms(case: Case, route: str) -> float:
        with closing(Worker("xla")) as xla:
            return xla.ask(Session.first_call_ms, Job(case, route, case.model, 1))

    def measure(case: Case) -> Outcome:
        ours = tensmith.bench(case, "--no-cache")
        theirs = min(xla_ms(case, route) for route in ("thunks", "variables"))
        compile_ms = ours.report["compile_ms"]
        return [figure(compile_ms), figure(ours.wall_ms), figure(theirs)], [theirs / compile_ms]

    columns = ["Tensmith", "Whole process", "XLA's first call"]
    with confined(1):
        return survey("First compile: milliseconds", columns, {"vs XLA": 1.0}, cases, measure)


def cached_start(cases: Sequence[Case], tensmith: Tensmith) -> Section:
    def measure(case: Case) -> Outcome:
        tensmith.bench(case)
        ours = min((tensmith.bench(case) for _ in range(START_TRIES)), key=lambda run: run.report["compile_ms"])
        if not ours.report["cached"]:
            raise TensmithError("Tensmith did not use its cache")
        theirs = openvino.ask(Session.start_ms, Job(case, "tflite", case.model, 1), START_TRIES)
        start_ms = ours.report["compile_ms"]
        return [figure(start_ms), figure(ours.wall_ms), figure(theirs)], [theirs / start_ms]

    columns = ["Tensmith", "Whole process", "OpenVINO's load"]
    with confined(1), closing(Worker("openvino")) as openvino:
        return survey("Start from the cache: milliseconds", columns, {"vs OpenVINO": 1.0}, cases, measure)


def memory(cases: Sequence[Case], tensmith: Tensmith) -> Section:
    def measure(case: Case) -> Outcome:
        ours = tensmith.bench(case, "--no-cache")
        arena, weights = ours.report["arena_bytes"], ours.report["weight_bytes"]
        theirs = litert.ask(Session.arena_bytes, Job(case, "default", case.model, 1))
        edges = sum(np.load(file).nbytes for file in (*case.inputs.values(), *case.outputs.values()))
        allowed = WEIGHT_COPIES * weights + MEMORY_ALLOWANCE
        sizes = (arena, edges, theirs, weights, ours.peak_bytes)
        return [figure(size / MEGABYTE) for size in sizes], [theirs / max(arena, 1), allowed / ours.peak_bytes]

    columns = ["Arena", "Inputs, outputs", "LiteRT's arena", "Packed weights", "Compile peak"]
    with closing(Worker("litert")) as litert:
        return survey("Memory: MB", columns, {"arena vs LiteRT": 1.0, "peak vs allowance": 1.0}, cases, measure)
