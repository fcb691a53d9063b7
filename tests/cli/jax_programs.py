"""Small JAX functions, grouped so that each group is one module. A group maps names to functions of its inputs."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

NHWC = ("NHWC", "HWIO", "NHWC")


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def conv(x, w, strides=(1, 1), padding="SAME", **options):
    return lax.conv_general_dilated(x, w, strides, padding, **({"dimension_numbers": NHWC} | options))


def window(x, initial, combine, size, strides, padding="SAME"):
    return lax.reduce_window(x, initial, combine, (1, *size, 1), (1, *strides, 1), padding)


def average(x):
    return window(x, 0.0, lax.add, (3, 3), (2, 2)) / window(jnp.ones((1, 8, 7, 1)), 0.0, lax.add, (3, 3), (2, 2))


def attention(x):
    q = x.reshape(-1, 8, 7, 4)
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, q) / 2)
    return jnp.einsum("bhqk,bkhd->bqhd", weights, q)


# These take an image [N, 8, 7, 4] and work for any N.
BATCHED = {
    "conv": lambda x: jax.nn.relu6(conv(x, normal(3, 3, 4, 6), (2, 1)) + normal(6)),
    "depthwise": lambda x: conv(x, normal(3, 2, 1, 8), feature_group_count=4, rhs_dilation=(2, 1)),
    "cropped": lambda x: conv(x, normal(2, 2, 4, 3), padding=((-1, 2), (0, -2))),
    "transposed": lambda x: lax.conv_transpose(x, normal(3, 4, 4, 2), (2, 3), "SAME"),
    "spread": lambda x: conv(
        x, normal(2, 2, 2, 4), (2, 1), ((3, 0), (1, 1)), lhs_dilation=(2, 2), feature_group_count=2
    ),
    "channels_first": lambda x: lax.conv(x, normal(2, 8, 3, 1), (1, 1), "VALID"),
    "max_pool": lambda x: window(x, -np.inf, lax.max, (3, 2), (2, 2)),
    "min_pool": lambda x: window(x, np.inf, lax.min, (2, 2), (1, 2), "VALID"),
    "average_pool": average,
    "pool_gradient": jax.grad(lambda x: (window(x, -np.inf, lax.max, (3, 2), (2, 2)) ** 2).sum()),
    "dense": lambda x: jax.nn.gelu(x.reshape(x.shape[0], -1) @ normal(224, 5)),
    "attention": attention,
    "log_softmax": lambda x: jax.nn.log_softmax(x) + jax.nn.softmax(x, axis=1),
    "layer_norm": lambda x: jax.nn.standardize(x) * normal(4) + jax.nn.sigmoid(x),
    "batch_mean": lambda x: x.mean(0),
    "argmax": lambda x: jnp.argmax(jnp.where(x > 2, jnp.nan, jnp.round(x)), 1) - jnp.argmin(x, 1),
    "pad": lambda x: lax.pad(x, 2.0, ((1, 0, 0), (-1, 2, 1), (0, -3, 2), (0, 0, 0))),
    "mirror": jax.vmap(lambda x: jnp.pad(x[::-2, 1:6:2], ((2, 1), (0, 2), (0, 0)), "reflect")),
    "take": lambda x: x[:, np.array([[1, 7], [0, 0]])] + jnp.arange(x.shape[0])[:, None, None, None, None],
    "take_along": lambda x: jnp.take_along_axis(x, jnp.argsort(x, 2), 2),
    "add_at": lambda x: x.at[:, np.array([1, 1, 9]), 2].add(1.5),
    "cumulate": lambda x: jnp.cumsum(x, 1) + lax.cumprod(x, 2, reverse=True),
    "scan": lambda x: lax.scan(lambda h, t: (jnp.tanh(h @ normal(4, 4) + t),) * 2, x[:, 0], x.swapaxes(0, 1))[1],
}


def pairs(a, b):
    return a[0] + b[0], jnp.maximum(a[1], b[1]) + 0 * a[1]


def count_up(x):
    return lax.while_loop(lambda s: s[1].sum() < 900, lambda s: (s[0] + 1, s[1] * 1.5), (0, jnp.abs(x)))


# These take floats [5, 6] and integers [5, 6] from -9 to 9.
GENERAL = {
    "divide": lambda x, n: (lax.div(n, n[::-1]), lax.rem(n, n[::-1]), n // 4, n % 4),
    "shift": lambda x, n: (
        n << n * 4,
        n >> n * 4,
        lax.shift_right_logical(n, n * 4),
        lax.clz(n),
        lax.population_count(n),
    ),
    "narrow_dot": lambda x, n: lax.dot(n.astype(np.int8) * 9, n.T.astype(np.int8), preferred_element_type=np.int32),
    "special": lambda x, n: (lax.erf(x), lax.lgamma(x), jnp.arctan(x), jnp.cbrt(x), jnp.isfinite(x / n), jnp.sign(x)),
    "precision": lambda x, n: lax.reduce_precision(x * 1e4 ** n.astype(np.float32), 5, 7),
    "bitcast": lambda x, n: lax.bitcast_convert_type(x, np.uint8),
    "sort": lambda x, n: (lax.sort((n, x), 0, num_keys=1), jnp.sort(x / n), jnp.argsort(-jnp.abs(n).ravel())),
    "top_k": lambda x, n: lax.top_k(x, 3) + lax.top_k(n, 2),
    "slices": lambda x, n: (lax.dynamic_slice(x, n[0, :2], (2, 3)), lax.dynamic_update_slice(x, x[:2, :2], n[1, :2])),
    "windows": lambda x, n: jax.vmap(lambda i: lax.dynamic_slice(x, i, (2, 3)))(n[:, :2]),
    "rows": lambda x, n: jax.vmap(lambda row, i: lax.dynamic_slice(row, i, (2,)))(x, n[:, :1]),
    "scatter": lambda x, n: (
        x.at[n[0], n[1]].max(x[0]),
        x.at[n[2]].apply(jnp.tanh),
        jax.vmap(lambda r, i: r.at[i].mul(3))(x, n),
    ),
    "reduce": lambda x, n: lax.reduce((x, n), (np.float32(0), np.int32(-99)), pairs, (0,)),
    "running": lambda x, n: (lax.cummax(x, 1), lax.cumlogsumexp(x, 0)),
    "switch": lambda x, n: [lax.switch(n[0, i], [jnp.sin, jnp.cos, jnp.square], x) for i in range(3)],
    "loop": lambda x, n: count_up(x),
    "composite": lambda x, n: lax.composite(lambda y, scale: y * 2, "example.double")(
        lax.optimization_barrier(x), scale=2
    ),
    "batch_groups": lambda x, n: jax.grad(lambda w: conv(x.reshape(1, 5, 3, 2), w, feature_group_count=2).var())(
        normal(2, 2, 1, 4)
    ),
    "fourier": lambda x, n: (jnp.fft.irfft(jnp.fft.rfft(x) * 1j, 6), jnp.abs(jnp.fft.ifft2(jnp.fft.fft(x)))),
    "random": lambda x, n: jax.random.uniform(jax.random.key(n[0, 0]), (7,)),
}


def together(group):
    """One function with the results of all, under their names."""
    return lambda *inputs: {name: function(*inputs) for name, function in group.items()}
