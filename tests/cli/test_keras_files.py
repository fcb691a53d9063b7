"""Keras files as users have them: names, older layouts, what cannot run, and damage."""

import io
import json
import warnings
import zipfile

import h5py
import numpy as np
import pytest

KERNEL = np.arange(6, dtype="float32").reshape(3, 2)
BIAS = np.float32([1, -1])
X = np.float32([[1, 2, 3], [0, -1, 0.5]])
EXPORT = 'model.export("saved_model")'


def dense(name, **options):
    return {"module": "keras.layers", "class_name": "Dense", "config": {"name": name, "units": 2, **options}}


def sequential(*layers):
    first = {"module": "keras.layers", "class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 3]}}
    return {"module": "keras", "class_name": "Sequential", "config": {"name": "model", "layers": [first, *layers]}}


def hdf5(datasets, edit=None, **storage):
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        for path, values in datasets.items():
            file.create_dataset(path, data=values, **storage)
        if edit:
            edit(file)
    return stream.getvalue()


def archive(tensmith, model=None, weights=None, version="3.6.0", compression=zipfile.ZIP_STORED, without=None):
    """By default one Dense layer."""
    members = {
        "metadata.json": json.dumps({"keras_version": version}),
        "config.json": model if isinstance(model, str) else json.dumps(model or sequential(dense("head"))),
        "model.weights.h5": weights or hdf5({"layers/dense/vars/0": KERNEL, "layers/dense/vars/1": BIAS}),
    }
    with zipfile.ZipFile(tensmith.folder / "model.keras", "w", compression) as file:
        for name in members.keys() - {without}:
            file.writestr(name, members[name])
    return "model.keras"


def legacy(tensmith, edit=None, **storage):
    """The same layer as Keras 2.2 wrote it: a bare list, fixed-length strings, and no InputLayer."""

    def describe(file):
        layer = {"class_name": "Dense", "config": {"name": "head", "units": 2, "batch_input_shape": [None, 3]}}
        file.attrs["model_config"] = np.bytes_(json.dumps({"class_name": "Sequential", "config": [layer]}))
        file.attrs["keras_version"] = np.bytes_("2.2.2")
        file["model_weights/head"].attrs["weight_names0"] = np.array([b"head/kernel:0"])
        file["model_weights/head"].attrs["weight_names1"] = np.array([b"head/bias:0"])
        if edit:
            edit(file)

    weights = {"model_weights/head/head/kernel:0": KERNEL, "model_weights/head/head/bias:0": BIAS}
    (tensmith.folder / "model.h5").write_bytes(hdf5(weights, describe, **storage))
    return "model.h5"


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip", "shuffle": True}, {"dtype": ">f8"}], ids=str)
def test_an_old_file_is_read_however_its_datasets_are_stored(tensmith, storage):
    (y,) = tensmith.outputs(legacy(tensmith, **storage), "--engine=reference", head_input=X)
    np.testing.assert_array_equal(y, X @ KERNEL + BIAS)


def test_an_archive_may_be_compressed_and_edited_on_windows(tensmith):
    text = "\ufeff" + json.dumps(sequential(dense("head")), indent=1).replace("\n", "\r\n")
    (y,) = tensmith.outputs(archive(tensmith, text, compression=zipfile.ZIP_DEFLATED), "--engine=reference", x=X)
    np.testing.assert_array_equal(y, X @ KERNEL + BIAS)


@pytest.mark.parametrize("path", ["unzipped", "unzipped/config.json"])
def test_an_archive_may_be_an_unzipped_folder(tensmith, path):
    for scale in (1, 2):  # The cache must notice new weights.
        weights = hdf5({"layers/dense/vars/0": scale * KERNEL, "layers/dense/vars/1": BIAS})
        with zipfile.ZipFile(tensmith.folder / archive(tensmith, weights=weights)) as file:
            file.extractall(tensmith.folder / "unzipped")
        np.testing.assert_array_equal(tensmith.outputs(path, x=X)[0], scale * X @ KERNEL + BIAS)


def test_the_first_archives_count_their_layers_otherwise(tensmith):
    first, second = (f"_layer_checkpoint_dependencies\\{name}/vars/" for name in ("dense", "dense_2"))
    weights = hdf5({first + "0": KERNEL, first + "1": BIAS, second + "0": KERNEL[:2]})
    model = archive(tensmith, sequential(dense("a"), dense("b", use_bias=False)), weights, "2.13.1")
    (y,) = tensmith.outputs(model, "--engine=reference", x=X)
    np.testing.assert_array_equal(y, (X @ KERNEL + BIAS) @ KERNEL[:2])


def test_pythons_infinity_is_a_number(tensmith):
    relu = {"module": "keras.layers", "class_name": "ReLU", "config": {"name": "relu", "max_value": float("inf")}}
    (y,) = tensmith.outputs(archive(tensmith, sequential(relu)), "--engine=reference", x=X)
    np.testing.assert_array_equal(y, np.maximum(X, 0))


@pytest.mark.parametrize(("version", "mean"), [("3.15.1", 1.5), ("3.16.0", 5 / 3)])
def test_a_mask_passes_a_recurrent_layer_as_in_the_release_that_saved_the_model(tensmith, version, mean):
    kinds = {"Masking": {}, "SimpleRNN": {"units": 1, "activation": "linear", "use_bias": False}}
    kinds["SimpleRNN"]["return_sequences"] = True
    kinds["GlobalAveragePooling1D"] = {}
    model = sequential(*[{"module": "keras.layers", "class_name": kind, "config": kinds[kind]} for kind in kinds])
    model["config"]["layers"][0]["config"]["batch_shape"] = [None, 3, 1]
    weights = hdf5({f"layers/simple_rnn/cell/vars/{position}": [[1.0]] for position in range(2)})
    (y,) = tensmith.outputs(archive(tensmith, model, weights, version), x=np.float32([[[1], [1], [0]]]))
    np.testing.assert_allclose(y, [[mean]])


def replace_bias(make):
    def edit(file):
        group = file["model_weights/head/head"]
        del group["bias:0"]
        make(group, "bias:0")

    return edit


def test_nothing_outside_the_file_is_read(tensmith):
    other = str(tensmith.folder / "other.h5")
    (tensmith.folder / "other.h5").write_bytes(hdf5({"bias": BIAS}))
    BIAS.tofile(tensmith.folder / "bias.raw")
    layout = h5py.VirtualLayout((2,), "float32")
    layout[:] = h5py.VirtualSource(other, "bias", (2,))
    raw = [(str(tensmith.folder / "bias.raw"), 0, 8)]
    for cause, make in [
        ("a link to another file", lambda group, name: group.__setitem__(name, h5py.ExternalLink(other, "bias"))),
        ("a symbolic link", lambda group, name: group.__setitem__(name, h5py.SoftLink("/elsewhere"))),
        ("lies in other files", lambda group, name: group.create_dataset(name, (2,), "float32", external=raw)),
        ("lies in other files", lambda group, name: group.create_virtual_dataset(name, layout)),
        ("only gzip is read", lambda group, name: group.create_dataset(name, data=BIAS, compression="lzf")),
    ]:
        message = tensmith.error("show", legacy(tensmith, replace_bias(make)))
        assert cause in message
        assert "bias:0" in message


def test_a_dataset_cannot_claim_more_than_the_file_holds(tensmith):
    def sparse(group, name):
        group.create_dataset(name, (1 << 32,), "float32", chunks=(4,))[0] = 1

    assert "claims 17179869184 bytes" in tensmith.error("show", legacy(tensmith, replace_bias(sparse)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"without": "config.json"}, "it is a zip archive, but no whole Keras model: it has no config.json"),
        ({"without": "model.weights.h5"}, "it has no model.weights.h5"),
        ({"model": '{"class_name": "Sequential", '}, "its JSON is damaged: a string should be at byte 29"),
        ({"model": "[" * 100000}, "its JSON nests deeper than the limit of 200"),
        ({"version": "1.2.2"}, "Keras 1.2.2 wrote it"),
        ({"weights": b"text"}, "its model.weights.h5 is not an HDF5 file"),
        ({"weights": hdf5({"layers/dense/vars/0": KERNEL})}, "'head' (Dense) needs 2 weights, but 'layers/dense/vars'"),
        ({"model": sequential(dense("head", units=4))}, "node 'head' (Dense): its kernel must have the shape ?x4, but"),
        ({"model": sequential(dense("head", units="2"))}, "'units' must be an integer, but is '2'"),
        ({"model": sequential(dense("head", activation="wavy"))}, "its activation 'wavy' is a custom function"),
        ({"model": {"class_name": "Sequential", "config": {"layers": [dense("head")]}}}, "has no input shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_archive_is_explained(tensmith, change, cause):
    assert cause in tensmith.error("run", archive(tensmith, **change), "--output-dir=out", x=X)


def test_a_cycle_of_layers_is_refused(tensmith):
    model = sequential(dense("head") | {"inbound_nodes": [[["head", 0, 0, {}]]]}) | {"class_name": "Functional"}
    model["config"] |= {"input_layers": [["x", 0, 0]], "output_layers": [["head", 0, 0]]}
    assert "'head' depends on a cycle" in tensmith.error("show", archive(tensmith, model, version="2.15.0"))


def test_shared_models_cannot_nest_or_multiply_without_bound(tensmith):
    def tower(height, width):
        """Each model holds the one before it `width` times."""
        models = [
            {"class_name": "Sequential", "config": {"name": f"m{n}"}, "shared_object_id": n} for n in range(height)
        ]
        parts = [[], *([model] * width for model in models[:-1])]
        whole = [
            model | {"config": model["config"] | {"layers": part}} for model, part in zip(models, parts, strict=True)
        ]
        return archive(tensmith, sequential(*whole))

    assert "its models nest deeper than the limit of 32" in tensmith.error("show", tower(40, 1))
    assert "'m7' makes 11111110 calls of layers, past the limit of 2097152" in tensmith.error("show", tower(8, 10))


def test_damage_is_named(tensmith):
    path = tensmith.folder / archive(tensmith)
    whole = path.read_bytes()
    path.write_bytes(whole[:-40])
    assert "cannot read 'model.keras': it is not a whole .keras archive" in tensmith.error("show", path.name)
    path.write_bytes(whole.replace(KERNEL.tobytes(), (KERNEL + 1).tobytes()))
    assert "the archive is damaged: model.weights.h5: CRC error" in tensmith.error("show", path.name)
    path = tensmith.folder / legacy(tensmith)
    path.write_bytes(path.read_bytes()[:-40])
    assert "cannot read 'model.h5': its HDF5 data is damaged (truncated file" in tensmith.error("show", path.name)
    path.write_bytes(hdf5({"table": KERNEL}))
    assert "it is an HDF5 file, but holds no Keras model" in tensmith.error("show", path.name)


@pytest.mark.slow
def test_no_damage_to_hdf5_ends_the_program_by_a_signal(tensmith):
    path = tensmith.folder / legacy(tensmith)
    whole = np.frombuffer(path.read_bytes(), "uint8")
    rng = np.random.default_rng(0)
    for _ in range(25):
        damaged = whole.copy()
        damaged[rng.choice(np.flatnonzero(whole)[8:], 3)] = rng.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        done = tensmith.finish(tensmith.command("show", path.name), errors="replace")
        assert done.returncode == 0 or (done.returncode == 1 and done.stderr.startswith("error: ")), done.stderr


# Files that Keras writes


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    with warnings.catch_warnings(action="ignore"):
        yield __import__(request.param)


@pytest.fixture(params=["keras", "h5"])
def saved(request, tensmith):
    def save(model):
        model.save(tensmith.folder / f"model.{request.param}")
        return f"model.{request.param}"

    return save


@pytest.mark.slow
def test_inputs_outputs_and_layers_keep_their_names(tensmith, keras, saved):
    left, right = keras.Input((3,), name="left"), keras.Input((3,), name="right")
    inner = keras.Sequential([keras.layers.Dense(3, name="hidden"), keras.layers.ReLU()], name="block")
    total = keras.layers.Add(name="total")([inner(left), right])
    model = keras.Model({"b": left, "a": right}, {"sum": total, "negative": keras.layers.Rescaling(-1.0)(total)})
    wanted = model({"b": X, "a": 2 * X})
    names = ["--output=sum", "--output=total", "--output=negative", "--output=block/hidden"]
    got = tensmith.outputs(saved(model), "--engine=reference", *names, b=X, right=2 * X)
    for output, value in zip(got, [wanted["sum"], wanted["sum"], wanted["negative"], inner.layers[0](X)], strict=True):
        np.testing.assert_allclose(output, value, atol=1e-5)


@pytest.mark.slow
def test_a_sequential_model_may_learn_its_input_from_a_call(tensmith, keras, saved):
    model = keras.Sequential([keras.layers.Dense(4, activation="hard_sigmoid"), keras.layers.Dense(2)])
    wanted = model(X)
    np.testing.assert_allclose(tensmith.outputs(saved(model), "--engine=reference", arg0=X)[0], wanted, atol=1e-5)


@pytest.mark.slow
def test_an_lstm_converts_to_the_fused_op(tensmith):
    import keras

    model = keras.Sequential([keras.Input((2, 3), batch_size=1), keras.layers.LSTM(4), keras.layers.Dense(2)])
    model.save(tensmith.folder / "model.keras")
    tensmith("convert", "model.keras", "-o", "model.tflite")
    ops = tensmith("show", "model.tflite")
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in ops
    assert "WHILE" not in ops
    (y,) = tensmith.outputs("model.tflite", "--engine=reference", "--repeat=2", arg0=X[None])
    np.testing.assert_allclose(y, model(X[None]), atol=1e-5)


@pytest.mark.slow
def test_python_code_is_named_and_never_run(tensmith, keras, saved):
    class Gain(keras.layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(name="gain", shape=shape[1:])

        def call(self, x):
            return x * self.gain

    layers = [keras.layers.Dense(3, name="first"), keras.layers.Lambda(lambda x: x + 1, name="bump"), Gain(name="own")]
    model = keras.Sequential([keras.Input((3,), name="x"), *layers, keras.layers.Dense(2)])
    file = saved(model)
    message = tensmith.error("run", file, "--output-dir=out", x=X)
    assert message.startswith("2 ops are not supported: Gain ('own': it is a custom layer")
    assert "Lambda ('bump': its Python function is never run" in message
    assert EXPORT in message
    np.testing.assert_allclose(tensmith.outputs(file, "--output=first", x=X)[0], layers[0](X), atol=1e-5)

    wrapped = keras.Sequential([keras.Input((3,), name="x"), model])
    assert EXPORT in tensmith.error("run", saved(wrapped), "--output-dir=out", x=X)


@pytest.mark.slow
def test_subclassed_models_and_bare_weights_are_named(tensmith, keras):
    class Own(keras.Model):
        def call(self, x):
            return x

    model = Own()
    model(X)
    model.save(tensmith.folder / "own.keras")
    message = tensmith.error("show", "own.keras")
    assert "its model is of the class Own" in message
    assert EXPORT in message
    for name in ["model.weights.h5", *(["old.h5"] if keras.__name__ == "tf_keras" else [])]:
        keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]).save_weights(tensmith.folder / name)
        assert "it holds only weights" in tensmith.error("show", name)
