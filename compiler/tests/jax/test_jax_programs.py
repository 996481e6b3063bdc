"""JAX programs of different kinds give JAX's results, and so do their dumps when XLA runs them."""

import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import pytest

import jax
from engines import assert_close, run_firnc, run_xla
from jax import lax

PROGRAMS = {}


def normal(*shape, dtype="f4", seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def weights(*shape, seed=1):
    return normal(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape[:-1])))


def program(*arguments, x64=False):
    def register(function):
        PROGRAMS[function.__name__] = (function, arguments, x64)
        return function

    return register


def classify(parameters, images):
    layout = ("NHWC", "HWIO", "NHWC")
    x = lax.conv_general_dilated(images, parameters["conv"], (1, 1), "SAME", None, None, layout)
    x = lax.reduce_window(jax.nn.relu(x), -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    x = lax.conv_general_dilated(x, parameters["split"], (2, 2), "SAME", None, None, layout, 4)
    x = jax.nn.gelu(jax.nn.standardize(x))
    return jax.nn.log_softmax(x.reshape(len(x), -1) @ parameters["dense"] + parameters["bias"])


NETWORK = {
    "conv": weights(3, 3, 3, 8),
    "split": weights(3, 3, 2, 8),
    "dense": weights(72, 5),
    "bias": normal(5),
}


@program(normal(2, 12, 12, 3))
def network(images):
    return classify(NETWORK, images)


@program(NETWORK, normal(2, 12, 12, 3), np.int32([4, 1]))
def gradient(parameters, images, labels):
    def loss(parameters):
        return -jnp.take_along_axis(classify(parameters, images), labels[:, None], 1).mean()

    return jax.value_and_grad(loss)(parameters)


@program(np.int32([[3, 1, 4, 1, 5, 9, 2], [6, 5, 3, 5, 8, 9, 7]]))
def attention(tokens):
    x = jnp.asarray(normal(10, 16))[tokens]
    q, k, v = (jnp.einsum("btd,dhe->bthe", x, weights(16, 2, 8, seed=i)) for i in range(3))
    return x + jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape)


@program(np.float64([1, 1, 1]), x64=True)
def ode_solver(start):
    def slope(p):
        return jnp.array([10 * (p[1] - p[0]), p[0] * (28 - p[2]) - p[1], p[0] * p[1] - 2.7 * p[2]])

    def step(p, _, h=0.01):
        k1 = slope(p)
        k2 = slope(p + h / 2 * k1)
        k3 = slope(p + h / 2 * k2)
        return p + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(p + h * k3)), p

    return lax.scan(step, start, length=200)


@program(normal(20, 2))
def kalman_filter(measurements):
    motion, sensor = jnp.eye(4) + 0.1 * jnp.eye(4, k=2), jnp.eye(2, 4)

    def step(belief, measured):
        mean, spread = motion @ belief[0], motion @ belief[1] @ motion.T + 0.01 * jnp.eye(4)
        gain = jnp.linalg.solve(sensor @ spread @ sensor.T + jnp.eye(2), sensor @ spread).T
        mean += gain @ (measured - sensor @ mean)
        return (mean, spread - gain @ sensor @ spread), mean

    return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), measurements)


@program(np.uint32([7, 42]))
def random_numbers(key):
    keys = jax.random.split(key, 4)
    return (
        jax.random.normal(keys[0], (3, 5)),
        jax.random.randint(keys[1], (9,), -5, 100),
        jax.random.permutation(keys[2], 11),
        jax.random.categorical(keys[3], jnp.arange(4.0), shape=(6,)),
    )


@program(np.uint32([1, 2, 0xFFFFFFFE, 0xFFFFFFFF]))
def random_bits(state):
    return [
        lax.rng_bit_generator(state, shape, dtype, algorithm)
        for algorithm in [lax.RandomAlgorithm.RNG_DEFAULT, lax.RandomAlgorithm.RNG_THREE_FRY]
        for shape, dtype in [((3, 7), "u4"), ((3, 4, 5), "u4"), ((), "u4")]
    ]


@program(np.float32([[3, -0.0, np.nan, 0, 3, -np.inf, 1], [5, 4, 3, 2, 1, 1, 9]]))
def sorting(x):
    return (
        jnp.sort(x),
        jnp.argsort(x, axis=0),
        lax.top_k(x[1], 3),
        jnp.searchsorted(jnp.sort(x[1]), x[1] + 0.5),
        jnp.median(x[1]),
        jnp.argmax(x, axis=1),
        jnp.unique(x[1], size=7),
    )


@program(normal(6, 4), np.int32([5, 0, 5, -1, 9, 2]))
def indexing(x, places):
    return (
        jax.ops.segment_sum(x, places, 6),
        x.at[places[:2], 1:3].set(7.0),
        x.at[places].get(mode="fill", fill_value=-1),
        jax.vmap(lambda row, place: row.at[place].max(0.5))(x, places),
        jnp.cumsum(x, axis=0),
        lax.dynamic_slice(x, places[:2], (2, 2)),
        jnp.pad(x, 2, mode="reflect"),
        jnp.bincount(places, length=4),
    )


@program(np.float32([2, 10, 0.3]), np.int32(2))
def control_flow(targets, choice):
    def newton(target):
        def is_off(state):
            return jnp.abs(state[0] ** 2 - target) > 1e-3

        return lax.while_loop(is_off, lambda s: ((s[0] + target / s[0]) / 2, s[1] + 1), (1.0, 0))

    roots, steps = jax.vmap(newton)(targets)
    picked = lax.switch(choice, [jnp.sinh, jnp.arctan, jnp.arcsinh], roots)
    return steps, lax.cond(picked.sum() > 1, lambda: picked * targets, lambda: -roots)


@program(normal(2, 67), normal(6, 10, dtype="c8"), normal(1000))
def fourier(prime, image, long):
    return (
        jnp.fft.rfft(prime),
        jnp.fft.ifft2(image * 1j + 1),
        jnp.fft.irfftn(image, (6, 19)),
        jnp.fft.irfft(jnp.fft.rfft(long) ** 2),
    )


@program(normal(2, 5, 3))
def linear_algebra(a):
    gram = a.mT @ a + jnp.eye(3)
    factor = jnp.linalg.cholesky(gram)
    values, vectors = jnp.linalg.eigh(gram)
    return (
        factor,
        jnp.linalg.cholesky(-gram),
        jax.scipy.linalg.solve_triangular(factor, a.mT, trans="T", lower=True),
        jax.scipy.linalg.lu(a[0]),
        jnp.linalg.slogdet(a[:, :3]),
        jnp.linalg.qr(a),
        lax.linalg.tridiagonal_solve(*a.transpose(2, 0, 1), a),
        (values, vectors * values[:, None] @ vectors.mT),
        (jnp.linalg.pinv(a), jnp.linalg.svdvals(a)),
    )


def spectral(a):
    """Only what does not depend on the order or the phases in which the vectors come."""
    values, left, right = lax.linalg.eig(a, compute_left_eigenvectors=True)
    triangle, vectors = jax.scipy.linalg.schur(a)
    order = jnp.argsort(values.real + values.imag / 100)
    return (
        jnp.take_along_axis(values, order, -1),
        jnp.take_along_axis(jnp.abs(right), order[:, None], -1),
        (
            a @ right - right * values[:, None] + 1,
            left.conj().mT @ a - (left.conj() * values[:, None]).mT + 1,
        ),
        (
            vectors @ triangle @ vectors.conj().mT,
            vectors @ vectors.conj().mT,
            jnp.tril(triangle, -2),
        ),
        jax.scipy.linalg.qr(a[:1, :, 1:], pivoting=True),
        jax.scipy.linalg.hessenberg(a[0], calc_q=True),
    )


# Plain shifts go round in a cycle on a permutation.
SQUARES = np.stack([normal(7, 7, dtype="f8"), np.roll(np.eye(7), 1, 0), np.diag(np.arange(7.0))])


@program(SQUARES, x64=True)
def real_eigenvalues(a):
    return spectral(a)


@program((SQUARES + 1j * normal(3, 7, 7)).astype("c8"))
def complex_eigenvalues(a):
    return spectral(a)


@program(normal(3, 3) + 1j * normal(3, 3, seed=1))
def complex_matrices(a):
    gram = a @ a.conj().T + jnp.eye(3)
    return jnp.linalg.inv(a), jnp.linalg.cholesky(gram), jnp.linalg.eigvalsh(gram), jnp.exp(a) / a


@program(np.float32([0.1, 0.5, 0.9, 1.5, 2.5, 7.25]))
def special_functions(x):
    special = jax.scipy.special
    return (
        (special.gammaln(x), special.digamma(x), special.erfinv(x[:3]), special.gammainc(x, 2.0)),
        (jnp.cbrt(-x), lax.round(x), lax.reduce_precision(x * 1e4, 5, 3), jnp.frexp(x)),
        (x.astype(jnp.bfloat16).astype("f4"), x.view("u1"), jnp.nextafter(x, 0).view("i4")),
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_matches_jax(name, tmp_path):
    function, arguments, x64 = PROGRAMS[name]
    with jax.enable_x64(x64):
        lowered = jax.jit(function).lower(*arguments)
        expected = jax.tree.leaves(lowered.compile()(*arguments))
    model = tmp_path / f"{name}.hlo"
    model.write_text(lowered.as_text("hlo", debug_info=True))
    arguments = jax.tree.leaves(arguments)

    results, dump = run_firnc(tmp_path, model, arguments, "--target_cpu=native")
    assert_close(results, expected)
    assert_close(run_xla(dump, arguments), expected)
