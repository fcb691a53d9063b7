"""Times Tensmith against other CPU runtimes, and writes report.md, races.json and chart.png."""

import argparse
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from fnmatch import fnmatch
from importlib import metadata
from pathlib import Path

from bench import BUILD, PROGRAM, costs, store, twins
from bench.cases import Case, EngineError, read_case
from bench.catalog import NETWORKS
from bench.machine import confined, processor
from bench.peers import Peers
from bench.race import OURS, TITLES, run_race
from bench.report import Section, figure, summarise
from bench.routes import PEERS
from bench.speed import CASE_GOALS, FLOAT_GOALS, INT8_GOALS, Heat, Peak, tabulate
from bench.tensmith import Tensmith
from bench.timing import Schedule

ROWS = ("speed", "threads", "compile", "start", "memory", "twins")
COMPILED_FIRST = ("mobilenet_v2_f32", "resnet50_f32")
PEAK_TRIES = 3


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, epilog=f"Models are kept in {store.ROOT}."
    )
    add = parser.add_argument
    add("only", nargs="*", metavar="MODEL", help="a name or pattern: resnet50, unet_int8, '*_f32' (default: all)")
    add("--extra", action="store_true", help="let patterns match the networks beyond the zoo too")
    add("--cases", nargs="+", type=Path, default=[], metavar="FOLDER", help="further folders of cases")
    add("--rows", nargs="+", choices=ROWS, help="what to measure (default: all, or speed if a MODEL is given)")
    add("--twins", nargs="+", choices=twins.ROUTES, help="the routes of the twins row (default: all)")
    add("--engines", nargs="+", choices=TITLES, help="who races (default: all; for --cases, tensmith and litert)")
    add("--contenders", action="store_true", help="leave out peers that were far behind the best at their audition")
    add("--audition", action="store_true", help="try every route of every peer again")
    add("--threads", type=positive, default=1, help="for every engine in the races (default: 1)")
    add("--rounds", type=positive, default=5, help="turns for each engine (default: 5)")
    add("--seconds", type=float, default=0.1, help="the length of a turn (default: 0.1)")
    add("--tensmith", type=Path, default=PROGRAM, metavar="PROGRAM")
    add("--flags", default="", help="more flags for tensmith, as --flags='--cpu x86-64-v2'")
    add("--output-dir", type=Path, default=BUILD / "bench", metavar="FOLDER", help="default: build/bench")
    return parser


def matches(patterns: list[str], *names: str) -> bool:
    return not patterns or any(fnmatch(name, pattern) for name in names for pattern in patterns)


def select_networks(options: argparse.Namespace) -> dict[tuple[str, str], list[Case]]:
    """By suite and precision. An extra network's exact name selects it without --extra."""
    groups: dict[tuple[str, str], list[Case]] = {}
    for network in NETWORKS.values():
        for precision in network.precisions:
            names = (network.name, f"{network.name}_{precision}")
            offered = network.suite == "extra" and (options.extra or any(name in options.only for name in names))
            if (network.suite == "zoo" or offered) and matches(options.only, *names):
                groups.setdefault((network.suite, precision), []).append(store.network_case(network, precision))
    return groups


def read_folder(folder: Path, patterns: list[str]) -> list[Case]:
    files = sorted(folder.glob("*/case.json"))
    if not files:
        sys.exit(f"error: {folder} has no cases: expected folders in it that each hold a case.json")
    cases = []
    for file in (file for file in files if matches(patterns, file.parent.name)):
        try:
            cases.append(read_case(file.parent))
        except (ValueError, KeyError, TypeError) as error:
            sys.exit(f"error: {file} does not describe a case: {error!r}")
    return [case for case in cases if case]


def measure_peak(tensmith: Tensmith, threads: int) -> Peak | None:
    try:
        reports = [tensmith.bench(store.empty_case(), "--profile").report for _ in range(PEAK_TRIES)]
    except EngineError as error:
        print(f"cannot measure the arithmetic peak: {error}", file=sys.stderr)
        return None
    return Peak(*(threads * max(report[key] for report in reports) for key in ("peak_f32_gflops", "peak_int8_gops")))


class Benchmark:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.schedule = Schedule(options.rounds, options.seconds)
        self.tensmith = Tensmith(options.tensmith, scratch, tuple(shlex.split(options.flags)))
        self.folders = {folder.resolve().name: read_folder(folder, options.only) for folder in options.cases}
        self.networks = select_networks(options)
        if not self.networks and not any(self.folders.values()):
            names = [name for name, network in NETWORKS.items() if network.suite != "overhead"]
            sys.exit(f"error: no model matches {' '.join(options.only)}; the networks are {', '.join(names)}")
        self.heats: list[Heat] = []
        self.peak: Peak | None = None

    def speed(self) -> Iterator[Section]:
        options = self.options
        plans = [
            (f"{suite} {precision}", FLOAT_GOALS if precision == "f32" else INT8_GOALS, cases, list(TITLES))
            for (suite, precision), cases in self.networks.items()
        ]
        plans += [(name, CASE_GOALS, cases, [OURS, "litert"]) for name, cases in self.folders.items() if cases]
        with confined(options.threads), closing(Peers(options.threads, options.contenders, options.audition)) as peers:
            if OURS in (options.engines or [OURS]):
                self.peak = measure_peak(self.tensmith, options.threads)
            for title, goals, cases, engines in plans:
                races = []
                for case in cases:
                    print(f"timing {case.name}", file=sys.stderr)
                    races.append(run_race(case, options.engines or engines, self.tensmith, peers, self.schedule))
                self.heats.append(Heat(title, goals, races))
                yield tabulate(self.heats[-1], self.peak)

    def sections(self) -> Iterator[Section]:
        rows = self.options.rows or (["twins"] if self.options.twins else ["speed"] if self.options.only else ROWS)
        networks = [case for cases in self.networks.values() for case in cases]
        if "speed" in rows:
            yield from self.speed()
        if "threads" in rows and len(os.sched_getaffinity(0)) > 1:
            yield costs.two_threads(networks, self.tensmith, self.schedule)
        if "compile" in rows:
            wanted = [case for case in networks if self.options.only or case.name in COMPILED_FIRST]
            yield costs.first_compile([case for case in wanted if case.saved_model], self.tensmith)
        if "start" in rows:
            yield costs.cached_start(networks, self.tensmith)
        if "memory" in rows:
            yield costs.memory(networks, self.tensmith)
        if "twins" in rows:
            yield from twins.twins(self.options.twins or list(twins.ROUTES), networks, self.tensmith, self.schedule)

    def conditions(self) -> str:
        facts = [
            f"Processor: {processor()}",
            f"Threads: {self.options.threads}; {self.schedule.rounds} rounds of {self.schedule.seconds} s",
            "Peers: " + ", ".join(f"{peer.title} {metadata.version(peer.package)}" for peer in PEERS.values()),
        ]
        if self.peak:
            facts.append(
                f"Measured peak: {figure(self.peak.f32)} GFLOP/s in f32, {figure(self.peak.int8)} GOP/s in int8"
            )
        return "".join(f"- {fact}\n" for fact in facts)

    def write(self, sections: list[Section]) -> None:
        from bench import chart  # Matplotlib is slow to load, and large: children would inherit its peak memory.

        folder = self.options.output_dir
        text = "\n".join([f"# Benchmark\n\n{self.conditions()}", *(section.render() for section in sections)])
        store.write(folder / "report.md", text)
        races = {heat.title: [asdict(race) for race in heat.races] for heat in self.heats}
        store.write(folder / "races.json", json.dumps(races, indent=1))
        (folder / "chart.png").unlink(missing_ok=True)
        if self.heats:
            chart.draw(self.heats, folder / "chart.png")


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    if options.threads > len(os.sched_getaffinity(0)):
        parser.error(f"--threads {options.threads} is more than this machine's {len(os.sched_getaffinity(0))} cores")
    options.output_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="tensmith-bench-") as scratch:
        benchmark = Benchmark(options, Path(scratch))
        sections = []
        for section in benchmark.sections():
            if section.rows:
                print(section.render(), flush=True)
                sections.append(section)
    summary = summarise(sections)
    if summary.rows:
        print(summary.render())
        sections.insert(0, summary)
    benchmark.write(sections)
    print(f"{benchmark.conditions()}\nThe report is in {options.output_dir}.")
    return 1 if any(section.failed for section in sections) else 0


if __name__ == "__main__":
    sys.exit(main())
