"""How times are taken and turned into verdicts. The clocks and engines here are scripted."""

import pytest

from bench.cases import EngineError
from bench.peers import Audition, shortlist
from bench.race import OURS, Lap, Race
from bench.report import Comparison, figure, summarise
from bench.routes import Route
from bench.speed import FLOAT_GOALS, Heat, Peak, tabulate
from bench.timing import Schedule, interleave, median_ms, own_median_ms, without_overhead


@pytest.mark.parametrize("seconds_a_run", [2e-6, 0.02, 0.15])
def test_a_slow_first_run_and_the_clock_are_not_charged(seconds_a_run):
    now, runs = 0.0, 0

    def run():
        nonlocal now, runs
        now += seconds_a_run + (0.1 if runs == 0 else 0)
        runs += 1

    def clock():
        nonlocal now
        now += 1e-6
        return now

    assert median_ms(run, 0.1, clock) == pytest.approx(1e3 * seconds_a_run, rel=0.01)


def test_an_engine_that_times_itself_is_charged_only_that():
    assert own_median_ms(lambda: None, lambda: 0.25, seconds=0.01) == pytest.approx(0.25)


def test_overhead_is_subtracted_down_to_the_resolution():
    assert without_overhead(10, 4) == 6
    assert without_overhead(10, 11) == 0.5


def test_engines_take_turns_and_a_failing_one_drops_out():
    turns = []

    def sampler(name):
        def sample(seconds):
            turns.append(name)
            if name == "b" and turns.count("b") == 2:
                raise EngineError("gone")
            return len(turns)

        return sample

    times, faults = interleave({name: sampler(name) for name in "abc"}, Schedule(rounds=3, seconds=1))
    assert "".join(turns) == "abcbcaca"
    assert times == {"a": [1, 6, 8], "c": [3, 5, 7]}
    assert faults == {"b": "gone"}


def test_only_hopeless_routes_are_left_out():
    litert, best, close = Route("litert", "default"), Route("openvino", "a"), Route("openvino", "b")
    slow, slower, broken = Route("xla", "a"), Route("xla", "b"), Route("iree", "a")
    auditions = {route: Audition(ms) for route, ms in {litert: 9, best: 2, close: 2.9, slow: 5, slower: 6}.items()}
    auditions[broken] = Audition(fault="refused")
    assert shortlist(auditions, contenders_only=False) == [litert, best, close, slow]
    assert shortlist(auditions, contenders_only=True) == [litert, best]


def race(name, faults=(), **times):
    laps = {engine: Lap("route", [ms / 2, ms, ms * 9]) for engine, ms in times.items()}
    return Race(name, False, 100_000_000, laps, dict.fromkeys(faults, "broke"))


def test_each_model_is_compared_with_its_own_fastest_peer():
    races = [race("a", tensmith=2, litert=16, openvino=20), race("b", ["xla"], tensmith=4, litert=9, openvino=2)]
    section = tabulate(Heat("zoo", FLOAT_GOALS, races), Peak(f32=100, int8=200))
    assert section.rows[1] == ["b", "4.00", "9.00", "2.00", "failed", "0.50x", "25%", "50%"]
    assert not section.failed
    assert summarise([section]).rows[0][1:] == ["2 of 2", "2.00x", "0.50x (b)", "mean 1.3x, each 1.0x", "no"]


def test_a_model_that_tensmith_fails_misses_the_target():
    races = [race("a", tensmith=1, litert=2), race("no rival", ["litert"], tensmith=1)]
    assert tabulate(Heat("zoo", FLOAT_GOALS, races), None).comparisons[0].met
    section = tabulate(Heat("zoo", FLOAT_GOALS, [*races, race("b", [OURS], litert=2)]), None)
    assert section.failed
    assert not section.comparisons[0].met


def test_a_low_mean_misses_the_target():
    assert not Comparison("", {"a": 1.1, "b": 1.4}, least_mean=1.3, least_each=1.0).met


def test_figures_have_three_digits():
    assert [figure(value) for value in (0.000123456, 9.996, 1234.5, 0)] == ["0.000123", "10.0", "1234", "0.00"]
