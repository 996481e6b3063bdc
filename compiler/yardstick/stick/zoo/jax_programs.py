"""Programs of the kinds that people write in JAX, at sizes where one call's latency matters."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

import jax
from jax import lax

Function = Callable[..., Any]
PROGRAMS: dict[str, tuple[Function, tuple[np.ndarray, ...]]] = {}

_rng = np.random.default_rng(0)


def _normal(*shape: int, scale: float = 1) -> np.ndarray:
    return (scale * _rng.normal(size=shape)).astype(np.float32)


def _program(*arguments: np.ndarray) -> Callable[[Function], None]:
    def register(function: Function) -> None:
        PROGRAMS[function.__name__] = (function, arguments)

    return register


@_program(_normal(2))
def pendulum(start: Any) -> Any:
    """Runge-Kutta on a state of two numbers."""

    def slope(p: Any) -> Any:
        return jnp.array([p[1], -jnp.sin(p[0]) - 0.1 * p[1]])

    def step(p: Any, _: None, h: float = 0.01) -> Any:
        k1 = slope(p)
        k2 = slope(p + h / 2 * k1)
        k3 = slope(p + h / 2 * k2)
        return p + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(p + h * k3)), p

    return lax.scan(step, start, length=1000)


@_program(_normal(200, 3))
def kalman_filter(measurements: Any) -> Any:
    motion, sensor = jnp.eye(6) + 0.1 * jnp.eye(6, k=3), jnp.eye(3, 6)

    def step(belief: Any, measured: Any) -> Any:
        mean, spread = motion @ belief[0], motion @ belief[1] @ motion.T + 0.01 * jnp.eye(6)
        gain = jnp.linalg.solve(sensor @ spread @ sensor.T + jnp.eye(3), sensor @ spread).T
        mean += gain @ (measured - sensor @ mean)
        return (mean, (jnp.eye(6) - gain @ sensor) @ spread), mean

    return lax.scan(step, (jnp.zeros(6), jnp.eye(6)), measurements)[1]


@_program(_normal(256, 3))
def gravity(positions: Any) -> Any:
    apart = positions[:, None] - positions
    return -(apart * lax.rsqrt((apart**2).sum(-1, keepdims=True) + 0.01) ** 3).sum(1)


@_program(_normal(130, 130))
def heat(plate: Any) -> Any:
    def step(_: Any, u: Any) -> Any:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return u.at[1:-1, 1:-1].set(0.2 * (around + u[1:-1, 1:-1]))

    return lax.fori_loop(0, 50, step, plate)


@_program(_normal(128, 16), _normal(128, 16))
def sinkhorn(x: Any, y: Any) -> Any:
    gain = -((x[:, None] - y) ** 2).sum(-1) / 8

    def step(_: Any, f: Any) -> Any:
        g = -jax.nn.logsumexp(gain + f[:, None], axis=0)
        return -jax.nn.logsumexp(gain + g, axis=1)

    return lax.fori_loop(0, 20, step, jnp.zeros(128))


@_program(_normal(2000, 8), _normal(12, 8))
def k_means(points: Any, centres: Any) -> Any:
    def step(_: Any, centres: Any) -> Any:
        nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
        sums = jax.ops.segment_sum(points, nearest, 12)
        return sums / jnp.maximum(jnp.bincount(nearest, length=12), 1)[:, None]

    return lax.fori_loop(0, 5, step, centres)


@_program(np.array([7, 42], np.uint32))
def option_price(key: Any) -> Any:
    paths = jnp.exp(jnp.cumsum(0.02 * jax.random.normal(key, (2048, 32)), axis=1))
    return jnp.maximum(paths.mean(1) - 1, 0).mean()


@_program(_normal(100, 24), _normal(24, 24))
def viterbi(emissions: Any, transitions: Any) -> Any:
    def forwards(scores: Any, emitted: Any) -> Any:
        steps = scores[:, None] + transitions
        return steps.max(0) + emitted, steps.argmax(0)

    scores, sources = lax.scan(forwards, jnp.zeros(24), emissions)
    return lax.scan(lambda state, row: (row[state], state), scores.argmax(), sources, reverse=True)


@_program(_normal(96, 4), _normal(96), _normal(32, 4))
def gaussian_process(x: Any, y: Any, queries: Any) -> Any:
    def kernel(a: Any, b: Any) -> Any:
        return jnp.exp(-0.5 * ((a[:, None] - b) ** 2).sum(-1))

    factor = jax.scipy.linalg.cho_factor(kernel(x, x) + 0.5 * jnp.eye(96))
    return kernel(queries, x) @ jax.scipy.linalg.cho_solve(factor, y)


@_program(_normal(8, 28, 28, 1), _normal(3, 3, 1, 16), _normal(3, 3, 16, 32, scale=0.1))
def convolution_gradient(images: Any, *filters: Any) -> Any:
    def loss(filters: Any) -> Any:
        x, layout = images, ("NHWC", "HWIO", "NHWC")
        for weights in filters:
            x = jnp.tanh(lax.conv_general_dilated(x, weights, (2, 2), "SAME", None, None, layout))
        return (x**2).sum()

    return jax.grad(loss)(filters)


@_program(*(_normal(1, 256, 4, 32) for _ in range(3)))
def causal_attention(q: Any, k: Any, v: Any) -> Any:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


@_program(_normal(12), _normal(12, 64, scale=0.3), _normal(64, 64, scale=0.1))
def hessian(x: Any, first: Any, second: Any) -> Any:
    return jax.hessian(lambda x: jax.nn.softplus(jnp.tanh(x @ first) @ second).sum())(x)
