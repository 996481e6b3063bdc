//! Resizing, one axis at a time. Which pixels each result reads is worked out while compiling, in
//! `f32` and in TensorFlow's order of operations, since rounding decides between neighbours.

use crate::ops::prelude::*;
use firnc_hlo::{IndexingDims, check_size, other_dims};
use std::ops::Add;

/// Along one axis. An `f32` cannot tell more apart.
const MOST_PIXELS: usize = 1 << 24;

/// With fewer, a pixel does not fill a vector.
const FEW_CHANNELS: usize = 8;

/// How the pixels of two sizes of an image line up.
#[derive(Clone, Copy, PartialEq)]
enum Grid {
    /// At the first pixel.
    Origin,
    /// At the first and the last pixel.
    Corners,
    /// At the outer edges.
    HalfPixel,
}

/// The height or the width of a batch of images, before and after.
#[derive(Clone, Copy)]
struct Axis {
    dim: usize,
    from: usize,
    to: usize,
    grid: Grid,
}

impl Axis {
    /// Both axes if either changes, since TensorFlow interpolates along both, and that turns an
    /// infinity into NaN. With the height first, the second pass reads each row as it is made, from
    /// the cache. But with few channels the width is the slower pass, and so gets the fewest rows.
    fn changing(node: &Node, images: Tensor, size: &[usize]) -> Result<Vec<Self>> {
        let corners = node.attr_or("align_corners", false)?;
        let grid = match (corners, node.attr_or("half_pixel_centers", false)?) {
            (false, false) => Grid::Origin,
            (true, false) => Grid::Corners,
            (false, true) => Grid::HalfPixel,
            (true, true) => bail!("`align_corners` and `half_pixel_centers` exclude each other"),
        };
        let [batch, height, width, channels] = images.dims_of()?;
        ensure!(height > 0 && width > 0, "the images, {}, have no pixels", images.shape());
        let &[new_height @ 1..=MOST_PIXELS, new_width @ 1..=MOST_PIXELS] = size else {
            bail!("the size must be a height and a width from 1 to {MOST_PIXELS}, not {size:?}");
        };
        check_size(&images.shape().with_dims([batch, new_height, new_width, channels]))?;
        let rows = Self { dim: 1, from: height, to: new_height, grid };
        let columns = Self { dim: 2, from: width, to: new_width, grid };
        let is_width_first = channels < FEW_CHANNELS && new_height >= height;
        let order = if is_width_first { [columns, rows] } else { [rows, columns] };
        Ok(if [height, width] == size { Vec::new() } else { order.into() })
    }

    fn scale(self) -> f32 {
        match self.grid {
            Grid::Corners if self.to > 1 => (self.from - 1) as f32 / (self.to - 1) as f32,
            _ => self.from as f32 / self.to as f32,
        }
    }

    /// Where each new pixel is, counted in old ones.
    fn positions(self) -> impl Iterator<Item = f32> {
        let half = if self.grid == Grid::HalfPixel { 0.5 } else { 0.0 };
        (0..self.to).map(move |pixel| (pixel as f32 + half) * self.scale() - half)
    }

    fn clamp(self, pixel: f32) -> usize {
        (pixel as usize).min(self.from - 1)
    }

    fn nearest(self) -> Vec<usize> {
        let nearest = |pixel: f32| match self.grid {
            Grid::Origin => pixel * self.scale(),
            Grid::Corners => (pixel * self.scale()).round(),
            Grid::HalfPixel => (pixel + 0.5) * self.scale(),
        };
        (0..self.to).map(|pixel| self.clamp(nearest(pixel as f32))).collect()
    }

    /// The old pixel that `round` picks for each new one.
    fn neighbours(self, round: impl Fn(f32) -> f32) -> Vec<usize> {
        self.positions().map(|position| self.clamp(round(position))).collect()
    }

    /// A number for each new pixel, ready to broadcast.
    fn weights<'a>(self, images: Tensor<'a>, weights: impl Iterator<Item = f32>) -> Tensor<'a> {
        images.tracer().vector(F32, weights).expand_dims(&other_dims(4, &[self.dim]))
    }

    fn fractions(self, images: Tensor<'_>) -> Tensor<'_> {
        self.weights(images, self.positions().map(|position| position - position.floor()))
    }

    fn take<'a>(self, images: Tensor<'a>, pixels: &[usize]) -> Tensor<'a> {
        let factor = self.to.div_ceil(self.from);
        if !pixels.iter().copied().eq((0..self.from * factor).map(|pixel| pixel / factor)) {
            return images.take(self.dim, images.tracer().vector(S32, pixels.iter().copied()));
        }
        // Plain repetition needs no table of indices.
        let (mut repeated, mut merged) = (images.dims(), images.dims());
        repeated.insert(self.dim + 1, factor);
        merged[self.dim] = self.to;
        images.expand_dims(&[self.dim + 1]).broadcast_to(&repeated).reshape(&merged)
    }

    fn linear(self, images: Tensor<'_>) -> Tensor<'_> {
        let [low, high] = [f32::floor, f32::ceil].map(|to| self.take(images, &self.neighbours(to)));
        low + (high - low) * self.fractions(images)
    }

    /// The transpose of [`Self::linear`].
    fn spread(self, gradients: Tensor<'_>) -> Tensor<'_> {
        let (tracer, fractions) = (gradients.tracer(), self.fractions(gradients));
        let shares = [gradients * (1.0 - fractions), gradients * fractions];
        let pixels = [self.neighbours(f32::floor), self.neighbours(f32::ceil)].concat();
        let mut shape = gradients.shape();
        shape.dims[self.dim] = self.from;
        let along = vec![self.dim];
        let dims = IndexingDims {
            window: other_dims(4, &along),
            collapsed: along.clone(),
            indexed: along,
        };
        let pixels = tracer.vector(S32, pixels).expand_dims(&[1]);
        tracer.zeros(&shape).scatter(pixels, tracer.concatenate(&shares, self.dim), &dims, Add::add)
    }

    /// The weights of the four old pixels around `position`, by Keys' cubic.
    fn cubic_weights(self, position: f32) -> [f32; 4] {
        let a = if self.grid == Grid::HalfPixel { -0.5 } else { -0.75 };
        let near = |x: f32| ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0;
        let far = |x: f32| a * (((x - 5.0) * x + 8.0) * x - 4.0);
        // TensorFlow looks the cubic up in a table of this many steps.
        let x = ((position - position.floor()) * 1024.0).round_ties_even() / 1024.0;
        let mut weights = [far(1.0 + x), near(x), near(1.0 - x), far(2.0 - x)];
        if self.grid == Grid::HalfPixel {
            // The pixels inside share the weight of those beyond the edge.
            for (pixel, weight) in (position.floor() as i64 - 1..).zip(&mut weights) {
                *weight *= f32::from((0..self.from as i64).contains(&pixel));
            }
            let total: f32 = weights.iter().sum();
            weights = weights.map(|weight| weight / total);
        }
        weights
    }

    fn cubic(self, images: Tensor<'_>) -> Tensor<'_> {
        let [a, b, c, d] = [0, 1, 2, 3].map(|tap| {
            let pixels = self.neighbours(|position| position.floor() + tap as f32 - 1.0);
            let weights = self.positions().map(|position| self.cubic_weights(position)[tap]);
            self.take(images, &pixels) * self.weights(images, weights)
        });
        a + b + c + d
    }
}

fn resize<'a>(
    node: &Node<'a>,
    images: Tensor<'a>,
    along: impl Fn(Axis, Tensor<'a>) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let axes = Axis::changing(node, images, &node.sizes(1)?)?;
    axes.into_iter().try_fold(images, |images, axis| along(axis, images).checked())
}

pub(super) fn nearest_neighbor<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    resize(node, node.input(0)?, |axis, images| axis.take(images, &axis.nearest()))
}

pub(super) fn bilinear<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    resize(node, node.input(0)?.convert(F32), Axis::linear)
}

pub(super) fn bicubic<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    resize(node, node.input(0)?.convert(F32), Axis::cubic)
}

pub(super) fn bilinear_grad<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [gradients, images] = node.inputs()?;
    let [_, height, width, _] = gradients.dims_of()?;
    let axes = Axis::changing(node, images, &[height, width])?;
    let spread = axes.into_iter().try_rfold(gradients, |x, axis| axis.spread(x).checked())?;
    Ok(spread.convert(images.element()))
}
