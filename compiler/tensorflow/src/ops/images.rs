//! Images, as `[batch, height, width, channel]`.

mod colour;
mod crop;
mod resize;

use super::prelude::*;

pub(super) const OPS: Table = ops! {
    "AdjustContrastv2" => colour::adjust_contrast,
    "AdjustHue" => colour::adjust_hue,
    "AdjustSaturation" => colour::adjust_saturation,
    "CropAndResize" => crop::crop_and_resize,
    "HSVToRGB" => colour::hsv_to_rgb,
    "RGBToHSV" => colour::rgb_to_hsv,
    "ResizeBicubic" => resize::bicubic,
    "ResizeBilinear" => resize::bilinear,
    "ResizeBilinearGrad" => resize::bilinear_grad,
    "ResizeNearestNeighbor" => resize::nearest_neighbor,
};
