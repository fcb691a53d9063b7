"""TensorFlow's linear algebra, Fourier transforms, audio front end and CTC decoders."""

import numpy as np
import pytest
import tensorflow as tf
from tf_harness import COMPLEX, Fed, call, constant, draw, fed, sample

pytestmark = pytest.mark.slow

TYPES = ["float32", "float64", *COMPLEX]
SQUARES = [(1, 1), (5, 5), (2, 3, 4, 4), (0, 3, 3), (2, 0, 0)]
OBLONGS = [(1, 1), (4, 4), (2, 6, 3), (2, 3, 7)]


def tolerance(dtype):
    """TensorFlow solves in the type itself, and so its errors grow with the matrix's condition."""
    return 1e-4 if dtype in ("float32", "complex64") else 1e-11


def regular(rng, shape, dtype):
    """Well conditioned, and in need of pivots."""
    return fed(draw(rng, shape, dtype) + 6 * rng.permutation(np.eye(*shape[-2:])), dtype)


def square(rng, op, dtype, shape):
    options = {"adjoint": len(shape) == 2} if op == "MatrixInverse" else {}
    return call(op, input=regular(rng, shape, dtype), tolerance=tolerance(dtype), **options)


def square_root(rng, dtype, shape):
    matrices = fed(draw(rng, shape, dtype) + 6 * np.eye(shape[-1]), dtype)
    return call("MatrixSquareRoot", input=matrices, tolerance=tolerance(dtype))


def singular_determinant(rng, op):
    return call(op, input=fed([[1, 2], [2, 4]], "float32"))


def cholesky(rng, dtype, shape, definite):
    if dtype in COMPLEX and not definite:
        return None  # TensorFlow means to give NaN, but gives 0.
    root = draw(rng, shape, dtype)
    matrix = root @ root.conj().swapaxes(-1, -2) + np.eye(shape[-1])

    def lower_factor(**arguments):
        """Where it fails, TensorFlow leaves the upper triangle unwritten."""
        return tf.linalg.band_part(tf.raw_ops.Cholesky(**arguments), -1, 0)

    given = fed(np.tril(matrix if definite else -matrix), dtype)
    return call("Cholesky", input=given, oracle=lower_factor, tolerance=tolerance(dtype))


def solve(rng, dtype, shape, adjoint):
    rhs = sample(rng, (*shape[:-1], 2), dtype)
    return call("MatrixSolve", matrix=regular(rng, shape, dtype), rhs=rhs, adjoint=adjoint, tolerance=tolerance(dtype))


def triangular(rng, dtype, batches, lower, adjoint):
    matrix = fed(draw(rng, (*batches[0], 4, 4), dtype) + 6 * np.eye(4), dtype)
    rhs = sample(rng, (*batches[1], 4, 3), dtype)
    return call("MatrixTriangularSolve", matrix=matrix, rhs=rhs, lower=lower, adjoint=adjoint)


def least_squares(rng, dtype, shape, mode):
    matrix = regular(rng, shape, dtype) if mode != "deficient" else fed(np.ones(shape), dtype)
    if dtype == "complex128" and mode != "fast":
        return None
    return call(
        "MatrixSolveLs",
        matrix=matrix,
        rhs=sample(rng, (*shape[:-1], 2), dtype),
        l2_regularizer=constant(0.5, "float64"),
        fast=mode == "fast",
        tolerance=tolerance(dtype),
    )


def tridiagonal(rng, dtype, size):
    diagonals = fed(draw(rng, (2, 3, size), dtype) + np.array([[3], [1], [3]]), dtype)
    return call(
        "TridiagonalSolve", diagonals=diagonals, rhs=sample(rng, (2, size, 2), dtype), tolerance=tolerance(dtype)
    )


def tridiagonal_product(rng, dtype, size):
    diagonals = {name: sample(rng, (2, 1, size), dtype) for name in ("superdiag", "maindiag", "subdiag")}
    return call("TridiagonalMatMul", **diagonals, rhs=sample(rng, (2, size, 3), dtype))


def qr(rng, dtype, shape, full):
    return call("Qr", input=sample(rng, shape, dtype), full_matrices=full, tolerance=tolerance(dtype))


def rebuilt(values, left, right):
    """What does not depend on the phases that a factorisation chooses."""
    count = tf.shape(values)[-1]
    product = tf.matmul(left[..., :count] * values[..., None, :], right[..., :count], adjoint_b=True)
    return values, product, tf.matmul(left, left, adjoint_a=True), tf.matmul(right, right, adjoint_a=True)


def svd(rng, dtype, shape, full):
    matrix = sample(rng, shape, dtype)
    if dtype not in COMPLEX and min(shape[-2:]) < 16:
        return call("Svd", input=matrix, full_matrices=full, tolerance=tolerance(dtype))
    return call(lambda x: rebuilt(*tf.raw_ops.Svd(input=x, full_matrices=full)), x=matrix, tolerance=tolerance(dtype))


def eigenvectors(rng, dtype, shape):
    def decompose(x):
        values, vectors = tf.raw_ops.SelfAdjointEigV2(input=x)
        return rebuilt(values, vectors, vectors)

    lower = draw(rng, shape, dtype)
    return call(decompose, x=fed(np.where(np.eye(shape[-1]), lower.real, lower), dtype), tolerance=tolerance(dtype))


def test_linear_algebra(tf_sweep):
    both = [False, True]
    tf_sweep.check_all(
        (square_root, {"dtype": ["float32", "float64", "complex64"], "shape": [(1, 1), (2, 5, 5)]}),
        (
            square,
            {
                "op": ["MatrixInverse", "MatrixDeterminant", "LogMatrixDeterminant", "Lu"],
                "dtype": TYPES,
                "shape": SQUARES,
            },
        ),
        (singular_determinant, {"op": ["MatrixDeterminant", "LogMatrixDeterminant"]}),
        (cholesky, {"dtype": TYPES, "shape": SQUARES, "definite": both}),
        (solve, {"dtype": TYPES, "shape": SQUARES, "adjoint": both}),
        (
            triangular,
            {"dtype": TYPES, "batches": [((), ()), ((2, 1), (3,)), ((), (2,))], "lower": both, "adjoint": both},
        ),
        (least_squares, {"dtype": TYPES, "shape": OBLONGS, "mode": ["fast", "orthogonal", "deficient"]}),
        (tridiagonal, {"dtype": TYPES, "size": [1, 2, 7]}),
        (tridiagonal_product, {"dtype": TYPES, "size": [1, 5]}),
        (qr, {"dtype": TYPES, "shape": OBLONGS, "full": both}),
        (svd, {"dtype": TYPES, "shape": [*OBLONGS, (20, 17)], "full": both}),
        (eigenvectors, {"dtype": TYPES, "shape": [(1, 1), (2, 5, 5), (19, 19)]}),
    )


def complex_transform(rng, op, dtype, shape):
    return call(op, input=sample(rng, shape, dtype))


def real_transform(rng, op, precision, lengths):
    real, spectrum = precision
    lengths = constant(lengths[-{"2D": 2, "3D": 3}.get(op[-2:], 1) :], "int32")
    if op.startswith("I"):
        return call(op, input=sample(rng, (2, 4, 6, 9), spectrum), fft_length=lengths, Treal=real)
    return call(op, input=sample(rng, (2, 4, 6, 17), real), fft_length=lengths, Tcomplex=spectrum)


def transform_along_axes(rng, op, axes):
    """TensorFlow has no CPU kernel for these, so NumPy stands in."""
    name = op.removesuffix("D").lower()
    lengths = [4, 7][: len(axes)]

    def oracle(input, **_):
        return getattr(np.fft, name)(input.numpy(), lengths, axes).astype("float32" if op == "IRFFTND" else "complex64")

    signal = sample(rng, (3, 5, 6), "float32" if op == "RFFTND" else "complex64")
    return call(op, input=signal, fft_length=constant(lengths, "int32"), axes=constant(axes, "int32"), oracle=oracle)


def test_fourier_transforms(tf_sweep):
    ranks = ["", "2D", "3D"]
    shapes = [(1, 1, 1), (2, 4, 8, 16), (3, 5, 12), (2, 3, 97), (0, 2, 2, 2)]
    precisions = [("float32", "complex64"), ("float64", "complex128")]
    real_ops = [op + rank for op in ("RFFT", "IRFFT") for rank in ranks]
    tf_sweep.check_all(
        (
            complex_transform,
            {"op": [op + rank for op in ("FFT", "IFFT") for rank in ranks], "dtype": COMPLEX, "shape": shapes},
        ),
        (
            real_transform,
            {"op": real_ops, "precision": precisions, "lengths": [(4, 4, 16), (3, 6, 17), (2, 5, 10), (1, 1, 1)]},
        ),
        (transform_along_axes, {"op": ["FFTND", "IFFTND", "RFFTND", "IRFFTND"], "axes": [[1], [1, 2], [-1, 0]]}),
    )


def noise(rng, shape):
    return rng.uniform(-1.1, 1.1, shape).astype("float32")


def encode_wav(rng, channels):
    return call("EncodeWav", audio=fed(noise(rng, (5, channels))), sample_rate=22050)


def decode_wav(rng, channels, wanted):
    file = Fed(tf.audio.encode_wav(noise(rng, (9, channels)) / 4 + 0.5, 8000))
    return call("DecodeWav", contents=file, desired_samples=wanted[0], desired_channels=wanted[1])


def spectrogram(rng, shape, window, squared):
    size, stride = window
    audio = fed(noise(rng, shape))
    return call("AudioSpectrogram", input=audio, window_size=size, stride=stride, magnitude_squared=squared)


def mfcc(rng, bins, rate, options):
    powers = fed(noise(rng, (2, 3, bins)) ** 2 * rng.integers(0, 2, (2, 3, 1)), "float32")
    return call("Mfcc", spectrogram=powers, sample_rate=fed(rate, "int32"), **options)


def ctc(rng, op, dtype, merges):
    name, options = op
    lengths = fed([9, 4, 7], "int32")
    scores = fed(3 * draw(rng, (9, 3, 4)), dtype)
    return call(name, inputs=scores, sequence_length=lengths, merge_repeated=merges, tolerance=1e-5, **options)


def ctc_loss(rng, collapses, merges, steps):
    labels = tf.ragged.constant([[0, 0, 2, 1], [2], [1, 2, 2]], "int32").to_sparse()
    return call(
        "CTCLoss",
        inputs=fed(3 * draw(rng, (9, 3, 4)), "float32"),
        labels_indices=Fed(labels.indices),
        labels_values=Fed(labels.values),
        sequence_length=fed([9, 4, steps], "int32"),
        preprocess_collapse_repeated=collapses,
        ctc_merge_repeated=merges,
        ignore_longer_outputs_than_inputs=steps < 3,
    )


def test_audio(tf_sweep):
    banks = [{}, {"filterbank_channel_count": 10, "dct_coefficient_count": 10}]
    banks.append({"lower_frequency_limit": 0.0, "upper_frequency_limit": 3210.5})
    decoders = [("CTCGreedyDecoder", {"blank_index": index}) for index in (-1, 0)]
    decoders += [
        ("CTCBeamSearchDecoder", {"beam_width": width, "top_paths": paths})
        for width, paths in [(1, 1), (4, 2), (100, 3)]
    ]
    tf_sweep.check_all(
        (encode_wav, {"channels": [1, 2]}),
        (decode_wav, {"channels": [1, 2], "wanted": [(-1, -1), (4, 1), (12, 3)]}),
        (
            spectrogram,
            {"shape": [(1000, 1), (130, 2)], "window": [(480, 160), (64, 64), (5, 9)], "squared": [False, True]},
        ),
        (mfcc, {"bins": [33, 257], "rate": [8000, 16000, 44100], "options": banks}),
        (ctc_loss, {"collapses": [False, True], "merges": [False, True], "steps": [1, 7]}),
        (ctc, {"op": decoders, "dtype": ["float32", "float64"], "merges": [False, True]}),
    )
