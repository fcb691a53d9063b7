"""SavedModels of Keras's preprocessing layers and of TensorFlow's Python functions, which each use many rare ops."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

pytestmark = pytest.mark.slow

SENTENCES = np.array([b"The cat, the hat!", b"", b"a DOG sat on the other mat"])
RNG = np.random.default_rng(0)


def text_layers(model):
    model.vectorizers = [
        keras.layers.TextVectorization(output_sequence_length=4),
        keras.layers.TextVectorization(ngrams=2, output_mode="tf_idf"),
        keras.layers.TextVectorization(split="character", output_mode="multi_hot"),
    ]
    for layer in model.vectorizers:
        layer.adapt(["the cat sat", "on the mat"])
    model.words = keras.layers.StringLookup(vocabulary=["cat", ""], num_oov_indices=3, output_mode="one_hot")
    model.numbers = keras.layers.IntegerLookup(vocabulary=[17, 0])

    def serve(x):
        lengths = tf.cast(tf.strings.length(x), tf.int64)
        hashed = [keras.layers.Hashing(50, salt=[1, 2])(x), keras.layers.HashedCrossing(20)((x, lengths))]
        return [*(layer(x) for layer in model.vectorizers), model.words(x), model.numbers(lengths), *hashed]

    return serve, SENTENCES


def ragged_embeddings(model):
    model.table = tf.Variable(RNG.standard_normal((16, 3), "float32"))

    def serve(x):
        ids = tf.strings.to_hash_bucket_fast(tf.strings.split(x), 16)
        rows = tf.gather(model.table, ids)
        sparse = ids.to_sparse()
        combined = tf.nn.safe_embedding_lookup_sparse(model.table, sparse, combiner="sqrtn")
        return [
            tf.reduce_sum(rows, 1),
            tf.concat([ids[:, :2], ids], 1).to_tensor(-1),
            combined,
            tf.sparse.to_dense(sparse),
        ]

    return serve, SENTENCES


def signals(model):
    def serve(x):
        spectra = tf.signal.stft(x, 60, 20, 60)
        mels = tf.abs(spectra) @ tf.signal.linear_to_mel_weight_matrix(8, 31)
        return [
            tf.signal.inverse_stft(spectra, 60, 20, 60),
            tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mels + 1)),
        ]

    return serve, RNG.standard_normal((2, 300), "float32")


def pictures(model):
    def serve(x):
        small = tf.image.resize(x, tf.shape(x)[1:3] // 2, "lanczos3", antialias=True)
        padded = tf.image.resize_with_pad(tf.image.adjust_hue(x, 0.2), 6, 6, "bicubic")
        return [small, padded, tf.linalg.pinv(tf.image.rgb_to_grayscale(x)[..., 0] + tf.eye(9, 12) * 4)]

    return serve, RNG.random((2, 9, 12, 3), "float32")


@pytest.mark.parametrize("build", [text_layers, ragged_embeddings, signals, pictures])
def test_a_model_gives_tensorflows_results(tensmith, build):
    model = tf.Module()
    function, x = build(model)
    signature = [tf.TensorSpec([None, *x.shape[1:]], tf.as_dtype(x.dtype), "x")]
    model.serve = tf.function(lambda x: {f"y{index}": y for index, y in enumerate(function(x))}, signature)
    tf.saved_model.save(model, str(tensmith.folder / "model"), model.serve)
    expected = model.serve(x)
    for engine in ("jit", "reference"):
        outputs = tensmith.outputs("model", f"--engine={engine}", *(f"--output={name}" for name in expected), x=x)
        for output, want in zip(outputs, expected.values(), strict=True):
            np.testing.assert_allclose(output, want.numpy(), rtol=1e-5, atol=1e-5, strict=True)
