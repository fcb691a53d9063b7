"""Races a call from Python against LiteRT's set, invoke and get, in one process."""

import argparse
import functools
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter

import tensmith
from bench import store
from bench.cases import Array, Case, find_fault, read_case
from bench.catalog import NETWORKS
from bench.machine import confined, processor
from bench.report import Section, figure, times
from bench.timing import Schedule, interleave, median_ms

PEER = "LiteRT: set, invoke, get"
Call = Callable[[], Array]


def through_interpreter(interpreter: Any, value: Array) -> Call:
    interpreter.allocate_tensors()
    given, taken = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def call() -> Array:
        interpreter.set_tensor(given, value)
        interpreter.invoke()
        answer: Array = interpreter.get_tensor(taken)
        return answer

    return call


def calls_for(case: Case) -> dict[str, Call]:
    (value,) = case.input_values().values()
    model = tensmith.load(case.model)
    return {
        PEER: through_interpreter(Interpreter(str(case.model), num_threads=1), value),
        "model(x)": lambda: model(value),
        "tensmith.lite: set, invoke, get": through_interpreter(tensmith.lite.Interpreter(case.model), value),
    }


def race(case: Case, schedule: Schedule, section: Section) -> None:
    calls = calls_for(case)
    for title, call in calls.items():
        if title != PEER and (fault := find_fault(case, [call()], bit_exact=True)):
            sys.exit(f"error: {title} is wrong on {case.name}: {fault}")
    rounds, _ = interleave({title: functools.partial(median_ms, call) for title, call in calls.items()}, schedule)
    medians = {title: statistics.median(milliseconds) for title, milliseconds in rounds.items()}
    for title, median in medians.items():
        section.rows.append([case.name, title, figure(1e3 * median), times(medians[PEER] / median)])
        section.failed |= median > medians[PEER]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev python test -m bench.calls", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", type=Path, metavar="FOLDER", help="cases of one input and one output (default: mlp)"
    )
    parser.add_argument("--rounds", type=int, default=15, help="turns for each way (default: 15)")
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of a turn (default: 0.1)")
    options = parser.parse_args()
    network = NETWORKS["mlp"]
    cases = [case for case in map(read_case, options.cases) if case]
    section = Section("A call from Python", ["Model", "Way", "Microseconds", "LiteRT's time over this"])
    with confined(1):
        for case in cases or [store.network_case(network, precision) for precision in network.precisions]:
            race(case, Schedule(options.rounds, options.seconds), section)
    section.notes += [f"Processor: {processor()}", f"No call costs more than LiteRT's: {not section.failed}"]
    print(section.render())
    return int(section.failed)


if __name__ == "__main__":
    sys.exit(main())
