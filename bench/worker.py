"""Each route of each peer lives in a process of its own: peers' libraries clash, and some crash on some models."""

import importlib
import multiprocessing
import os
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Concatenate, ParamSpec, TypeVar

from bench.cases import Array, EngineError
from bench.engines import Job, Loaded
from bench.timing import median_ms, own_median_ms, without_overhead

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PATIENCE_SECONDS = 900
OVERHEAD_SECONDS = 0.005


class Session:
    """The worker's side: one peer with at most one model and the empty model loaded."""

    def __init__(self, engine: str) -> None:
        self.engine = importlib.import_module(f"bench.engines.{engine}")
        self.model: Loaded | None = None
        self.empty: Loaded | None = None

    def load_empty(self, job: Job) -> None:
        if self.empty is None:
            self.empty = self.engine.load(job)

    def load(self, job: Job) -> list[Array]:
        """Returns the answers of the first run."""
        self.model = None
        model: Loaded = self.engine.load(job)
        self.model = model
        return model.answer()

    def sample(self, seconds: float) -> float:
        assert self.model and self.empty
        if self.model.own_ms:
            return own_median_ms(self.model.run, self.model.own_ms, seconds)
        return without_overhead(median_ms(self.model.run, seconds), median_ms(self.empty.run, OVERHEAD_SECONDS))

    def processor_ms(self, seconds: float) -> float:
        """A run's processor time, which other work on the machine disturbs much less than it does the wall clock."""
        assert self.model and self.empty
        overhead = median_ms(self.empty.run, OVERHEAD_SECONDS, time.process_time)
        return without_overhead(median_ms(self.model.run, seconds, time.process_time), overhead)

    def first_call_ms(self, job: Job) -> float:
        model = self.engine.load(job)
        start = time.perf_counter()
        model.run()
        return 1e3 * (time.perf_counter() - start)

    def start_ms(self, job: Job, tries: int) -> float:
        return float(self.engine.start_ms(job, tries))

    def arena_bytes(self, job: Job) -> int:
        return int(self.engine.arena_bytes(job))


def serve(engine: str, connection: Connection) -> None:
    silence = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(silence, stream)
    session = None
    while True:
        method, arguments, keywords = connection.recv()
        try:
            session = session or Session(engine)
            connection.send((method(session, *arguments, **keywords), None))
        except Exception as error:
            connection.send((None, " ".join(f"{type(error).__name__}: {error}".split())[:200]))


class Worker:
    """The benchmark's side. The process starts with the first request, and again after it has died."""

    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.running: tuple[BaseProcess, Connection] | None = None

    def ask(
        self,
        method: Callable[Concatenate[Session, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        process, connection = self.running or self.start()
        try:
            connection.send((method, arguments, keywords))
            if not connection.poll(PATIENCE_SECONDS):
                self.close()
                raise EngineError(f"no answer in {PATIENCE_SECONDS} s")
            reply: tuple[Result, str | None] = connection.recv()
        except (EOFError, ConnectionError):
            process.join()
            self.close()
            raise EngineError(f"its process ended with status {process.exitcode}") from None
        result, complaint = reply
        if complaint:
            raise EngineError(complaint)
        return result

    def start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=serve, args=(self.engine, theirs), daemon=True)
        process.start()
        theirs.close()
        self.running = (process, ours)
        return self.running

    def close(self) -> None:
        if self.running:
            process, connection = self.running
            process.kill()
            process.join()
            connection.close()
        self.running = None
