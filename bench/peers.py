"""Brings the peers to the start of a race: converts, loads and checks each route, and remembers how it fared."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

from bench import store
from bench.cases import Case, EngineError, judge_peer
from bench.engines import Job
from bench.routes import PEERS, ROUTES, Route
from bench.timing import Sampler
from bench.worker import Session, Worker

AUDITION_SECONDS = 0.3
# A route that took this much longer than the best at its audition cannot win, whatever the noise.
HOPELESS = 2
CLOSE = 1.25


@dataclass(frozen=True)
class Audition:
    """A route's first try at a case. It only decides whether the route is loaded again; no figure comes from it."""

    processor_ms: float | None = None
    fault: str | None = None


@dataclass(frozen=True)
class Entrant:
    route: Route
    sampler: Sampler
    # How far a quantised answer strays, where it is outside the tolerance yet recognisably the model's.
    drift: str | None


def audition_file(case: Case, route: Route) -> Path:
    version = metadata.version(PEERS[route.engine].package)
    return store.folder_for(case, "auditions", [version]) / f"{route.engine}-{route.name}.json"


def recall(case: Case, route: Route) -> Audition | None:
    file = audition_file(case, route)
    return Audition(**json.loads(file.read_text())) if file.exists() else None


def shortlist(auditions: dict[Route, Audition], contenders_only: bool) -> list[Route]:
    """Each peer's best route, and any other that could win. `contenders_only` keeps LiteRT and the close rivals."""
    times = {route: audition.processor_ms for route, audition in auditions.items() if audition.processor_ms}

    def runs(route: Route) -> bool:
        behind = times[route] / min(times.values())
        own_best = route == min((other for other in times if other.engine == route.engine), key=times.__getitem__)
        if contenders_only:
            return own_best and (behind <= CLOSE or route.engine == "litert")
        return own_best or behind <= HOPELESS

    return list(filter(runs, times))


class Peers:
    def __init__(self, threads: int, contenders_only: bool, audition_again: bool) -> None:
        self.threads = threads
        self.contenders_only = contenders_only
        self.audition_again = audition_again
        self.workers = {route: Worker(route.engine) for route in ROUTES}

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()

    def job(self, case: Case, route: Route) -> Job:
        return Job(case, route.name, store.model_for(case, route), self.threads)

    def enter(self, case: Case, route: Route) -> Entrant:
        worker, job = self.workers[route], self.job(case, route)
        worker.ask(Session.load_empty, self.job(store.empty_case(), route))
        drift = judge_peer(case, worker.ask(Session.load, job))
        return Entrant(route, lambda seconds: worker.ask(Session.sample, seconds), drift)

    def line_up(self, case: Case, engines: Collection[str]) -> tuple[list[Entrant], dict[Route, str]]:
        """The routes that are worth timing, loaded and checked, and what is wrong with those that failed."""
        auditions, entered = {}, {}
        for route in ROUTES:
            if route.engine not in engines or not route.applies(case):
                continue
            # Processor time says little about several threads, so then every route runs.
            audition = None if self.audition_again or self.threads > 1 else recall(case, route)
            if audition is None:
                try:
                    entered[route] = self.enter(case, route)
                    audition = Audition(self.workers[route].ask(Session.processor_ms, AUDITION_SECONDS))
                except EngineError as error:
                    audition = Audition(fault=str(error))
                if self.threads == 1:
                    store.write(audition_file(case, route), json.dumps(asdict(audition)))
            auditions[route] = audition

        faults = {route: audition.fault for route, audition in auditions.items() if audition.fault}
        working = [route for route in auditions if route not in faults]
        entrants = []
        for route in shortlist(auditions, self.contenders_only) if self.threads == 1 else working:
            try:
                entrants.append(entered.get(route) or self.enter(case, route))
            except EngineError as error:
                faults[route] = str(error)
        return entrants, faults
