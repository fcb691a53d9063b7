"""The benchmark times an engine only if its answer is right."""

import json

import numpy as np
import pytest

from bench.cases import EngineError, find_fault, judge_peer, read_case
from bench.engines import arrange

REALS = np.array([10, -3, 0.5, np.inf], np.float32)
STEPS = np.arange(-60, 60, dtype=np.int8)


@pytest.fixture
def case(tmp_path):
    def make(expected, precision="f32", **fields):
        np.save(tmp_path / "out.npy", expected)
        outputs = [{"name": "y", "file": "out.npy"}]
        description = {"model": "m", "format": "tflite", "precision": precision, "inputs": [], "outputs": outputs}
        (tmp_path / "case.json").write_text(json.dumps(description | fields))
        return read_case(tmp_path)

    return make


def test_floats_are_held_to_a_share_of_the_largest_finite_value(case):
    assert find_fault(case(REALS), [REALS + 0.0009], bit_exact=True) is None
    assert "off by 0.002, allowed 0.001" in find_fault(case(REALS), [REALS + 0.002], bit_exact=True)


@pytest.mark.parametrize(
    ("answers", "complaint"),
    [
        ([np.array([10, np.nan, 0.5, np.inf])], "off by nan"),
        ([np.array([10, -3, 0.5, 1e30])], "a NaN or an infinity"),
        ([REALS.reshape(1, 4)], "shape (1, 4), expected (4,)"),
        ([], "0 outputs, expected 1"),
    ],
)
def test_malformed_answers_are_faults(case, answers, complaint):
    assert complaint in find_fault(case(REALS), answers, bit_exact=False)


def test_integer_models_are_exact_only_when_asked(case):
    integer = case(STEPS, "int8", exact=True, peer_error=[3])
    assert find_fault(integer, [STEPS], bit_exact=True) is None
    assert find_fault(integer, [STEPS + 1], bit_exact=True)
    assert find_fault(integer, [STEPS + 6], bit_exact=False) is None
    assert find_fault(integer, [STEPS + 7], bit_exact=False)


def test_a_drifting_quantised_peer_is_timed_with_a_remark(case):
    integer = case(STEPS, "int8", exact=True)
    assert judge_peer(integer, [STEPS + 2]) is None
    assert "off by 10" in judge_peer(integer, [STEPS + 10])


@pytest.mark.parametrize("answer", [np.zeros_like(STEPS), STEPS[::-1]])
def test_a_meaningless_quantised_answer_is_refused(case, answer):
    with pytest.raises(EngineError, match="wrong answer"):
        judge_peer(case(STEPS, "int8", exact=True), [answer])


def test_a_float_peer_may_not_drift(case):
    with pytest.raises(EngineError, match="wrong answer"):
        judge_peer(case(STEPS.astype(np.float32)), [STEPS + 0.1])


def test_other_formats_are_not_cases(case):
    assert case(REALS, format="graphdef") is None


def test_tensors_are_matched_by_name_or_else_by_position():
    found = [({"b", "alias"}, 0), ({"a"}, 1)]
    assert arrange(["a", "b"], found) == [1, 0]
    assert arrange(["a", "renamed"], found) == [0, 1]
