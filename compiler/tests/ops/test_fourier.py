"""Fourier transforms."""

from arrays import c64, c128, f32, f64, floats
from cases import cases, op


@cases
def test_complex_transforms():
    for name in ("FFT", "IFFT"):
        for shape in ((1,), (2, 8), (3, 1, 15), (37,), (256,), (0, 4), (2, 1001), (323,)):
            yield op[name](floats(*shape, dtype=c64))
        yield op[name](floats(2, 12, dtype=c128))
        yield op[f"{name}2D"](floats(2, 4, 5, dtype=c64))
        for shape in ((2, 24, 9), (17, 8)):
            yield op[f"{name}2D"](floats(*shape, dtype=c64))
        yield op[f"{name}3D"](floats(3, 1, 6, dtype=c128))


@cases
def test_real_transforms():
    for size, length in ((16, 16), (9, 9), (10, 7), (1, 1), (400, 400), (134, 134), (243, 243)):
        yield op.RFFT(floats(2, size), [length])
        yield op.IRFFT(floats(2, size // 2 + 1, dtype=c64), [length])
    yield op.RFFT(floats(0, 4), [4])
    yield op.RFFT(floats(6, dtype=f64), [6], Tcomplex=c128)
    yield op.RFFT(floats(3, 1024, dtype=f64), [1024], Tcomplex=c128)
    yield op.IRFFT(floats(4, dtype=c128), [6], Treal=f64)
    for length in ([4, 6], [3, 5]):
        yield op.RFFT2D(floats(2, 4, 6), length)
        yield op.IRFFT2D(floats(2, 4, 4, dtype=c64), length)
    yield op.RFFT2D(floats(6, 80), [6, 80])
    yield op.IRFFT2D(floats(6, 41, dtype=c64), [6, 80])
    yield op.RFFT3D(floats(3, 2, 5), [2, 2, 5])
    yield op.IRFFT3D(floats(2, 3, 2, 3, dtype=c64), [3, 2, 4], Treal=f32)
    yield op.IRFFT(floats(2, 0, dtype=c64), [4]).via_xla()  # The CPU kernel writes nothing.
    yield op.RFFT(floats(4), [8]).refused("fft_length")
