"""Matrix products, convolutions and pools."""

import itertools

import tensorflow as tf

from arrays import COMPLEX, FLOATS, bf16, c64, f16, f32, f64, floats, ints, s8, s32, s64, u8, values
from cases import cases, const, op

PADDINGS = ("SAME", "VALID")


def matrices(batch, rows, columns, transposed, dtype=f32):
    return values(*batch, *((columns, rows) if transposed else (rows, columns)), dtype=dtype)


@cases
def test_matmul():
    for a, b in itertools.product((False, True), repeat=2):
        for m, k, n in ((1, 1, 1), (3, 37, 5), (2, 0, 3), (0, 2, 3)):
            left, right = matrices((), m, k, a), matrices((), k, n, b)
            yield op.MatMul(left, right, transpose_a=a, transpose_b=b)
        left, right = matrices((2, 3), 2, 4, a, c64), matrices((2, 3), 4, 3, b, c64)
        yield op.BatchMatMul(left, right, adj_x=a, adj_y=b)
        left, right = matrices((), 2, 3, a, bf16), matrices((), 3, 4, b)
        yield op.SparseMatMul(left, right, transpose_a=a, transpose_b=b, a_is_sparse=True).within(
            0.02
        )
    for dtype in (*FLOATS, *COMPLEX, s32, s64):
        yield op.MatMul(values(3, 4, dtype=dtype), const(values(4, 2, dtype=dtype)))
    for left, right in (((2, 1), (3,)), ((), (2,)), ((2, 3), ()), ((2,), (1, 1)), ((0,), (1,))):
        yield op.BatchMatMulV2(floats(*left, 3, 4), floats(*right, 4, 2))
    yield op.BatchMatMulV3(floats(2, 3, 4), floats(2, 5, 4), Tout=f32, adj_y=True)
    for left, right in ((s8, s8), (u8, s8)):
        x, y = (ints(2, 5, 5, dtype=dtype, low=-128, high=128) for dtype in (left, right))
        yield op.BatchMatMulV3(x, y, Tout=s32)
    yield op.Cross(floats(3), floats(3))
    yield op.Cross(ints(2, 4, 3), ints(2, 4, 3))


@cases
def test_einsum():
    sizes = {"a": 2, "b": 3, "c": 4, "d": 1, "e": 5, "z": 0}
    equations = "ab,bc->ac ab,cb->ca abc,aec->bae a,b->ab a,a-> ab,ab->ab abc,cde->abde ab,ce->b"
    equations += " az,zb->ab ,a->a abc->ca ab-> aa->a aa-> aba,b->a a->aa aab,bc->cca"
    for equation in equations.split():
        terms = equation.split("->")[0].split(",")
        yield op.Einsum([floats(*map(sizes.get, term)) for term in terms], equation=equation)
    yield op.Einsum([floats(2, 1, 3, 4), floats(5, 4, 2)], equation="...ab,...bc->...ac")
    yield op.Einsum([floats(3, 2, 1, 4), floats(4, 3)], equation="a...b,ba->...a")
    yield op.Einsum([floats(2, 3, 4)], equation="a...->...a")
    for dtype in (f16, f64, c64, s32):
        yield op.Einsum([values(2, 3, dtype=dtype), values(3, dtype=dtype)], equation="ab,b->a")


def explicit(*pairs):
    return {"padding": "EXPLICIT", "explicit_paddings": [n for pair in pairs for n in pair]}


GEOMETRIES = [
    *({"strides": [1, s, s, 1], "padding": p} for s in (1, 2, 4) for p in PADDINGS),
    *({"strides": [1, 1, 1, 1], "dilations": [1, 2, 3, 1], "padding": p} for p in PADDINGS),
    {"strides": [1, 2, 2, 1], **explicit((0, 0), (3, 0), (1, 2), (0, 0))},
]
NCHW = {"strides": [1, 1, 2, 2], "padding": "SAME", "data_format": "NCHW"}
UNIT = {"strides": [1, 1, 1, 1], "padding": "SAME"}


@cases
def test_convolution():
    for geometry in GEOMETRIES:
        yield op.Conv2D(floats(2, 7, 8, 3), const(floats(3, 2, 3, 5)), **geometry)
        depthwise = op.DepthwiseConv2dNative(floats(2, 7, 8, 3), floats(3, 2, 3, 2), **geometry)
        yield depthwise.via_xla() if "dilations" in geometry else depthwise
    yield op.Conv2D(floats(1, 5, 9, 1), floats(1, 4, 1, 1), strides=[1, 2, 3, 1], padding="SAME")
    yield op.Conv2D(floats(1, 4, 4, 6), floats(2, 2, 2, 9), **UNIT)
    yield op.Conv2D(floats(1, 1, 2, 2), floats(5, 5, 2, 3), **UNIT)
    yield op.Conv2D(floats(0, 3, 3, 2), floats(2, 2, 2, 3), **UNIT)
    for dtype in (f16, bf16, f64, s32):
        yield op.Conv2D(values(1, 3, 3, 2, dtype=dtype), values(2, 1, 2, 3, dtype=dtype), **UNIT)
    yield op.Conv2D(floats(2, 3, 5, 6), floats(3, 3, 3, 4), **NCHW).via_xla()
    yield op.DepthwiseConv2dNative(floats(2, 3, 5, 6), floats(3, 3, 3, 1), **NCHW).via_xla()
    padded = NCHW | explicit((0, 0), (0, 0), (1, 2), (0, 3))
    yield op.Conv2D(floats(1, 2, 5, 6), floats(3, 3, 2, 4), **padded).via_xla()


@cases
def test_convolution_in_other_ranks():
    x, kernel = floats(2, 4, 5, 4, 4), floats(2, 3, 2, 4, 3)
    for padding in PADDINGS:
        yield op.Conv3D(x, kernel, strides=[1, 2, 1, 3, 1], padding=padding)
        yield op.Conv(x, kernel, strides=[1, 1, 2, 1, 1], padding=padding)
    dilated = {"strides": [1] * 5, "dilations": [1, 1, 2, 1, 2], "data_format": "NCDHW"}
    yield op.Conv3D(x, kernel, padding="SAME", **dilated).via_xla()
    yield op.Conv(floats(2, 3, 5, 4, 2), floats(2, 2, 2, 3), batch_dims=2, **UNIT)
    grouped = {"groups": 2, "dilations": [1, 2, 1, 1]}
    yield op.Conv(floats(1, 5, 4, 4), floats(2, 2, 2, 6), **UNIT | grouped).via_xla()
    first = {"data_format": "CHANNELS_FIRST"}
    yield op.Conv(floats(1, 2, 5, 4), floats(2, 2, 2, 3), **NCHW | first).via_xla()


def transposed(name, forward, image, kernel, **geometry):
    with tf.Graph().as_default():
        result = forward(input=tf.zeros(image), filter=tf.zeros(kernel), **geometry).shape
    return op[name](list(image), floats(*kernel), floats(*result), **geometry)


@cases
def test_transposed_convolution():
    plain = ("Conv2DBackpropInput", tf.raw_ops.Conv2D)
    depthwise = ("DepthwiseConv2dNativeBackpropInput", tf.raw_ops.DepthwiseConv2dNative)
    for kind, geometry in itertools.product((plain, depthwise), GEOMETRIES):
        each = transposed(*kind, (2, 7, 8, 3), (3, 2, 3, 2), **geometry)
        yield each.via_xla() if "dilations" in geometry else each
    yield transposed(*plain, (1, 4, 5, 6), (2, 2, 2, 9), **UNIT).via_xla()
    yield transposed(*plain, (1, 3, 4, 5), (3, 3, 3, 2), **NCHW).via_xla()
    yield transposed(*plain, (0, 3, 3, 1), (2, 2, 1, 2), **UNIT)
    yield op.Conv2DBackpropInput([3, 4], floats(2, 2, 3, 2), floats(2, 3, 4, 2), **UNIT)
    for padding in PADDINGS:
        volume = ("Conv3DBackpropInputV2", tf.raw_ops.Conv3D, (1, 4, 5, 3, 2), (2, 3, 1, 2, 3))
        yield transposed(*volume, strides=[1, 2, 1, 2, 1], padding=padding)


@cases
def test_pools():
    for padding in PADDINGS:
        for size, stride in (
            ((2, 2), (2, 2)),
            ((3, 2), (1, 3)),
            ((1, 1), (2, 1)),
            ((5, 7), (1, 1)),
        ):
            window = {"ksize": [1, *size, 1], "strides": [1, *stride, 1], "padding": padding}
            for name in ("AvgPool", "MaxPool", "MaxPoolV2"):
                yield op[name](floats(2, 5, 7, 3), **window)
        volume = {"ksize": [1, 2, 3, 1, 1], "strides": [1, 1, 2, 2, 1], "padding": padding}
        for name in ("AvgPool3D", "MaxPool3D"):
            yield op[name](floats(2, 3, 4, 3, 2), **volume)
    for name in ("AvgPool", "MaxPool"):
        yield op[name](floats(2, 3, 5, 4), ksize=[1, 1, 3, 2], **NCHW).via_xla()
        yield op[name](floats(0, 3, 3, 1), ksize=[1, 2, 2, 1], **UNIT)
        yield op[name](floats(1, 2, 2, 1), ksize=[1, 5, 5, 1], **UNIT)
        for dtype in (f16, bf16, f64):
            yield op[name](floats(1, 3, 3, 2, dtype=dtype), ksize=[1, 2, 2, 1], **UNIT)
    for dtype in (s8, u8, s64):
        yield op.MaxPool(ints(1, 3, 3, 2, dtype=dtype), ksize=[1, 2, 2, 1], **UNIT)
    padded = UNIT | explicit((0, 0), (1, 2), (0, 1), (0, 0))
    yield op.MaxPool(floats(1, 4, 4, 2, high=0), ksize=[1, 3, 2, 1], **padded)
    yield op.MaxPool(floats(1, 2, 2, 6), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
    first = {"ksize": [1, 1, 2, 2, 2], "strides": [1, 1, 1, 2, 1], "data_format": "NCDHW"}
    yield op.AvgPool3D(floats(1, 2, 3, 4, 3), padding="SAME", **first).via_xla()


@cases
def test_patches():
    for padding, dtype in itertools.product(PADDINGS, (f32, s64, c64)):
        for size, stride, rate in (((2, 3), (2, 3), 1), ((3, 2), (1, 2), 2), ((1, 1), (3, 1), 1)):
            yield op.ExtractImagePatches(
                values(2, 7, 8, 2, dtype=dtype),
                ksizes=[1, *size, 1],
                strides=[1, *stride, 1],
                rates=[1, rate, rate, 1],
                padding=padding,
            )
