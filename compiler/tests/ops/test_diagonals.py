"""Diagonals and bands of matrices."""

import numpy as np

from arrays import bf16, c64, f64, floats, ints, s32, s64, special, u8, values
from cases import cases, op

TYPES = (np.bool_, u8, s64, bf16, f64, c64)
ALIGNMENTS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")


@cases
def test_main_diagonals():
    for shape in ((1,), (0,), (5,), (2, 3), (2, 1, 2)):
        yield op.Diag(floats(*shape))
        yield op.DiagPart(ints(*shape, *shape))
        yield op.MatrixDiag(floats(*shape))
    for *batch, rows, columns in ((1, 1), (3, 5), (2, 1, 4, 2), (0, 2, 2), (2, 0, 3)):
        matrix = floats(*batch, rows, columns)
        yield op.MatrixDiagPart(matrix)
        yield op.MatrixSetDiag(matrix, floats(*batch, min(rows, columns)))
    for dtype in TYPES:
        yield op.MatrixDiag(values(2, 3, dtype=dtype))
        yield op.MatrixDiagPart(values(3, 2, dtype=dtype))
    yield op.Diag(special()).exactly()
    yield op.MatrixDiagPart(np.diag(special())).exactly()


@cases
def test_bands_of_diagonals():
    def band(version, rows, columns, k, **align):
        low, high = np.min(k), np.max(k)
        longest = min(rows + min(high, 0), columns - max(low, 0))
        diagonals = floats(2, *([high - low + 1] if low < high else []), longest)
        matrix = floats(2, rows, columns)
        yield op[f"MatrixDiagPart{version}"](matrix, k, floats(), **align)
        yield op[f"MatrixSetDiag{version}"](matrix, diagonals, k, **align)
        yield op[f"MatrixDiag{version}"](diagonals, k, rows, columns, 9, **align)

    for align in ALIGNMENTS:
        yield from band("V3", 4, 5, [-2, 3], align=align)
    for rows, columns, k in ((3, 4, 1), (5, 2, [-2]), (4, 4, [1, 2]), (5, 3, [-4, -1])):
        yield from band("V2", rows, columns, k)
    yield from band("V3", 3, 3, [-1, 1])
    for rows, columns in ((-1, -1), (6, -1), (-1, 7)):
        yield op.MatrixDiagV3(ints(2, 3), [1, 2], rows, columns, -1)
        yield op.MatrixDiagV3(ints(3), -2, rows, columns, 0)


@cases
def test_matrix_band_part():
    for lower, upper in ((0, 0), (-1, 0), (1, -1), (2, 1), (-1, -1), (4, 5)):
        yield op.MatrixBandPart(floats(2, 4, 5), lower, upper)
    for index in (s32, s64):
        yield op.MatrixBandPart(floats(5, 3), np.array(1, index), np.array(-1, index))
    for dtype in TYPES:
        yield op.MatrixBandPart(values(3, 3, dtype=dtype), 0, 1)
    yield op.MatrixBandPart(floats(2, 0, 3), 0, 0)
    yield op.MatrixBandPart(np.resize(special(), (5, 5)), 1, 0).exactly()
