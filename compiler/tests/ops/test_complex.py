"""Making complex numbers and taking them apart."""

import numpy as np

from arrays import SHAPES, c64, c128, f32, f64, floats, ints, pairs, special
from cases import cases, op


@cases
def test_parts_of_complex_numbers():
    for dtype, part in ((c64, f32), (c128, f64)):
        awkward = np.stack(pairs(special(part), special(part)), -1).view(dtype)
        for name in ("Real", "Imag", "Angle", "ComplexAbs"):
            yield op[name](awkward, Tout=part)
        yield op.Conj(awkward).exactly()
        yield op.Complex(floats(2, 1, dtype=part), floats(3, dtype=part), Tout=dtype)
    for shape in SHAPES:
        yield op.Complex(floats(*shape), floats(*shape))
        yield op.Angle(floats(*shape, dtype=c64))


@cases
def test_conjugate_transpose():
    yield op.ConjugateTranspose(floats(2, 3, 4, dtype=c64), [2, 0, 1])
    yield op.ConjugateTranspose(floats(3, dtype=c128), [0])
    yield op.ConjugateTranspose(floats(2, 0, dtype=c64), [1, 0])
    yield op.ConjugateTranspose(ints(2, 3), [1, 0])
