"""Models as pickles and copies, and in worker processes."""

import copy
import pickle
import shutil

import numpy as np
import pytest

import tensmith

X = np.array([[1, -2, 3], [0.5, 4, -1]], np.float32)


def repickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("clone", [repickled, copy.deepcopy])
def test_a_copy_takes_the_state_along_and_goes_its_own_way(counter, clone):
    counter([1, 2])
    counter.signatures["append"]([7])
    other = clone(clone(counter))
    assert other([100, 100]).tolist() == [111, 122]
    assert other.signatures["append"]([8]).tolist() == [-1, 7, 8]
    assert counter([0, 0]).tolist() == [11, 22]
    other.reset()
    assert other([0, 0]).tolist() == [10, 20]


@pytest.mark.parametrize("clone", [repickled, copy.deepcopy])
def test_functions_that_are_copied_together_still_share_state(counter, clone):
    model, peek = clone((counter, counter.signatures["peek"]))
    model([1, 1])
    assert clone(peek("tag"))["result0"].tolist() == [11, 21]


def test_options_and_outputs_are_kept(models, cache_folder):
    model = repickled(tensmith.load(models / "affine.mlir", outputs="sum", cache=False, map=True))
    assert model(X).tolist() == [[6.5, 0.25], [6, -1.25]]
    assert not any(cache_folder.iterdir())


def test_a_pickle_holds_no_machine_code(affine, monkeypatch, tmp_path):
    before = pickle.dumps(affine)
    expected = affine(X)
    assert pickle.dumps(affine) == before
    monkeypatch.setenv("TENSMITH_CACHE_DIR", str(tmp_path))
    assert pickle.loads(before)(X).tolist() == expected.tolist()
    assert any(tmp_path.iterdir())


def test_a_compiled_library_pickles_with_its_state(counter, tmp_path):
    library = tensmith.load(tensmith.compile(counter, tmp_path / "counter.so"))
    library([1, 2])
    assert repickled(library)([1, 2]).tolist() == [12, 24]


def test_errors_pickle(affine):
    with pytest.raises(tensmith.UnknownNameError) as caught:
        affine(y=X)
    assert repr(repickled(caught.value)) == repr(caught.value)


@pytest.mark.slow
def test_a_saved_model_needs_its_folder_no_more(ledger, tmp_path):
    model = tensmith.load(shutil.copytree(ledger, tmp_path / "ledger"), signature="add", tags="serve")
    model(X)
    pickled = pickle.dumps(model)
    shutil.rmtree(tmp_path / "ledger")
    other = pickle.loads(pickled)
    assert other(X).tolist() == [13, 24, 34]
    assert other.signatures["look_up"](["one"]).tolist() == [1]


WORKERS = """
import multiprocessing, sys
import numpy as np
import tensmith

model = tensmith.load(sys.argv[1], threads=2)
batches = [np.full((rows, 3), rows, np.float32) for rows in (100_000, 100_000, 7)]
expected = [model(batch) for batch in batches[:2]]

def inherited(batch):
    return model(batch)

if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[2]).Pool(2) as workers:
        answers = [workers.map_async(work, batches, 1).get(120) for work in (model, inherited)]
    expected.append(model(batches[2]))
    print([all(map(np.array_equal, each, expected)) for each in answers])
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_run_a_model_that_has_threads(python, models, tmp_path, method):
    (tmp_path / "workers.py").write_text(WORKERS)
    assert python(tmp_path / "workers.py", models / "affine.mlir", method) == "[True, True]\n"
