"""Resizing, cropping and colour."""

import numpy as np

from arrays import FLOATS, bf16, f16, f32, f64, floats, ints, s8, s32, s64, u8, u16, values
from cases import cases, const, op

GRIDS = ({}, {"align_corners": True}, {"half_pixel_centers": True})
# From, to: larger by a whole factor and by an odd one, smaller, the same, and from and to one.
SIZES = (
    ((3, 4), (6, 12)),
    ((5, 3), (7, 11)),
    ((14, 9), (4, 6)),
    ((2, 3), (2, 3)),
    ((1, 6), (3, 1)),
)


def resizes(name):
    for grid in GRIDS:
        for source, size in SIZES:
            yield op[name](floats(2, *source, 3), size, **grid)
    for dtype in (u8, s8, u16, s64, f16, bf16, f64):
        yield op[name](values(1, 3, 2, 1, dtype=dtype), [4, 5])
    yield op[name](floats(0, 2, 2, 3), [3, 3])
    yield op[name](floats(1, 2, 2, 1), np.array([3, 3], s32)).refused("constant|compile")
    yield op[name](floats(1, 2, 2, 1), [3, 3], **GRIDS[1], **GRIDS[2]).refused("align_corners")


@cases
def test_resize_bilinear():
    yield from resizes("ResizeBilinear")
    yield op.ResizeBilinear(floats(1, 5, 4, 19), [10, 8], half_pixel_centers=True)
    image = floats(1, 5, 6, 1)
    image[0, 1, 2], image[0, 4, 5], image[0, 3, 0] = np.inf, -np.inf, np.nan
    for grid in GRIDS:
        for size in ([10, 12], [3, 7], [5, 9], [8, 6], [5, 6]):
            yield op.ResizeBilinear(image, size, **grid)


@cases
def test_resize_nearest_neighbor():
    yield from resizes("ResizeNearestNeighbor")
    # Positions that land on a boundary between pixels, where rounding decides.
    for grid in GRIDS:
        yield op.ResizeNearestNeighbor(ints(1, 14, 26, 1), [46, 22], **grid)
        yield op.ResizeNearestNeighbor(ints(1, 3, 6, 1), [5, 3], **grid)


@cases
def test_resize_bicubic():
    yield from resizes("ResizeBicubic")


@cases
def test_resize_bilinear_grad():
    for grid in GRIDS:
        for source, size in SIZES:
            yield op.ResizeBilinearGrad(floats(2, *size, 3), floats(2, *source, 3), **grid)
    for dtype in (f16, bf16, f64):
        # The gradients are f32, whatever the type of the image, so these are exact in both.
        yield op.ResizeBilinearGrad(ints(1, 8, 6, 1, dtype=f32), floats(1, 2, 3, 1, dtype=dtype))


@cases
def test_crop_and_resize():
    # Whole, inside, flipped, partly outside, and a point.
    boxes = [
        [0, 0, 1, 1],
        [0.1, 0.2, 0.7, 0.9],
        [0.9, 1, 0.2, 0.1],
        [-0.3, 0.4, 1.2, 1.5],
        [0.5] * 4,
    ]
    boxes, images = np.array(boxes, f32), np.array([0, 1, 1, 0, 1], s32)
    for method in ("bilinear", "nearest"):
        for size in ([3, 5], [1, 1], [9, 1]):
            image = floats(2, 5, 9, 3)
            yield op.CropAndResize(image, boxes, images, size, method=method, extrapolation_value=7)
    for dtype in (u8, s32, f16, f64):
        yield op.CropAndResize(values(2, 1, 5, 1, dtype=dtype), const(boxes), images, [2, 3])
    # Whether the last sample of a box that ends at the edge is inside depends on its last bit.
    clipped = np.concatenate([floats(99, 2, low=0, high=1), np.ones((99, 2), f32)], 1)
    yield op.CropAndResize(floats(1, 38, 50, 1), clipped, np.zeros(99, s32), [7, 14])
    yield op.CropAndResize(floats(2, 3, 3, 2), boxes[:0], images[:0], [2, 2])


def colours(dtype=f32):
    """Random colours, then greys, primaries and ties between channels."""
    corners = np.stack(np.meshgrid(*[[0, 0.5, 1]] * 3), -1).reshape(-1, 3)
    return np.concatenate([floats(23, 3, low=0, high=1), corners]).astype(dtype)


@cases
def test_colour_spaces():
    for name in ("RGBToHSV", "HSVToRGB"):
        for dtype in FLOATS:
            yield op[name](colours(dtype))
        for shape in ((3,), (0, 3), (2, 1, 3, 2, 3)):
            yield op[name](floats(*shape))
    levels = np.array([0.2, 0.7, np.nan, np.inf, -np.inf], f32)
    yield op.RGBToHSV(np.stack(np.meshgrid(*[levels] * 3), -1))


@cases
def test_colour_adjustments():
    image = colours().reshape(2, 5, 5, 3)
    for name in ("AdjustHue", "AdjustSaturation", "AdjustContrastv2"):
        for amount in (0, 0.3, 1.7, -0.6):
            yield op[name](image, np.array(amount, f32))
        yield op[name](floats(2, 1, 2, 3, 3, low=0, high=255), 0.5)
        yield op[name](floats(1, 4, 3), 0.25)
        yield op[name](floats(0, 2, 2, 3), 0.5)
        yield op[name](image.astype(f16), 0.4).via_f32()
    yield op.AdjustContrastv2(floats(3, 2, 5), 2.0)
