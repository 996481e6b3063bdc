//! `CropAndResize`: sampling boxes whose corners are known only at run time.

use crate::ops::prelude::*;
use firnc_hlo::expand::round_half_away;

/// Where `count` samples fall among `size` pixels, as `[box, count]`. The box's edges are `[box]`,
/// in fractions of the image.
fn samples<'a>(start: Tensor<'a>, end: Tensor<'a>, count: usize, size: usize) -> Tensor<'a> {
    let (start, end, last) = (start.expand_dims(&[1]), end.expand_dims(&[1]), size - 1);
    if count == 1 {
        return 0.5 * (start + end) * last;
    }
    let steps = start.tracer().iota(&Shape::new(F32, [count]), 0);
    // The last bit decides whether a box that touches the edge is inside the image.
    start * last + steps * ((end - start) * last / (count - 1))
}

pub(super) fn crop_and_resize<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [images, boxes, sources, _] = node.inputs()?;
    let [batch, height, width, channels] = images.dims_of()?;
    let [count] = sources.dims_of()?;
    ensure!(height > 0 && width > 0, "the images, {}, have no pixels", images.shape());
    ensure!(boxes.dims() == [count, 4], "the boxes must be [{count},4], not {}", boxes.shape());
    let [rows @ (1..), columns @ (1..)] = node.sizes(3)?[..] else {
        bail!("`crop_size` must be a height and a width, both positive");
    };

    let y = samples(boxes.index(1, 0), boxes.index(1, 2), rows, height).expand_dims(&[2]);
    let x = samples(boxes.index(1, 1), boxes.index(1, 3), columns, width).expand_dims(&[1]);
    let pixels = images.reshape(&[batch * height * width, channels]);
    let first_row = sources.expand_dims(&[1, 2]) * height;
    let read = |y: Tensor<'a>, x: Tensor<'a>| {
        pixels.take(0, (first_row + y.convert(S32)) * width + x.convert(S32)).convert(F32)
    };
    let between = |at: Tensor<'a>, read: &dyn Fn(Tensor<'a>) -> Tensor<'a>| {
        let low = read(at.floor());
        low + (read(at.ceil()) - low) * (at - at.floor()).expand_dims(&[3])
    };
    let crops = match node.attr_or("method", "bilinear")? {
        "bilinear" => between(y, &|y| between(x, &|x| read(y, x))),
        "nearest" => read(round_half_away(y), round_half_away(x)),
        method => bail!("the method must be `bilinear` or `nearest`, not `{method}`"),
    };

    let is_inside = |at: Tensor<'a>, size: usize| at.greater_equal(0) & at.less_equal(size - 1);
    let is_inside = (is_inside(y, height) & is_inside(x, width)).expand_dims(&[3]);
    Ok(is_inside.select(crops, node.attr_or("extrapolation_value", 0.0f32)?))
}
