//! Convolutions, pools, batch norms, and their gradients.

use super::blocks::close_blocks;
use super::rerun::{dims_input, rerun_all, shape_input};
use crate::bounded::{Bounded, Size, unify};
use crate::ops::prelude::*;
use crate::ops::windows::{Layout, Sliding};
use crate::ops::{activations, gradients};
use firnc_base::Number;
use firnc_hlo::WindowDim;

pub(super) const RULES: Table = ops! {
    "AvgPool" | "AvgPool3D" => average_pool,
    "AvgPool3DGrad" | "AvgPoolGrad" => average_pool_gradient,
    "Conv" | "Conv2D" | "Conv3D" | "DepthwiseConv2dNative" => convolution,
    "Conv2DBackpropFilter" | "Conv3DBackpropFilterV2" | "DepthwiseConv2dNativeBackpropFilter" => {
        kernel_gradient
    },
    "Conv2DBackpropInput" | "Conv3DBackpropInputV2" | "DepthwiseConv2dNativeBackpropInput" => {
        image_gradient
    },
    "ExtractImagePatches" => patches,
    "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" => |node| {
        let x = node.bounded(0)?;
        first_like(&x, activations::batch_norm(node, &x)?)
    },
    "FusedBatchNormGrad" | "FusedBatchNormGradV2" | "FusedBatchNormGradV3" => |node| {
        let x = node.bounded(1)?;
        first_like(&x, gradients::batch_norm(node, node.bounded(0)?.fitted(&x)?.padded, &x)?)
    },
    "MaxPool" | "MaxPool3D" | "MaxPoolV2" => |node| {
        let (x, slide) = Slide::of_pool(node, node.bounded(0)?)?;
        slide.result(rerun_all(node, &[(0, slide.place(&x, lowest(&x)))])?[0])
    },
    "MaxPool3DGrad" | "MaxPoolGrad" | "MaxPoolGradV2" => |node| {
        let (slide, [x, y]) = max_pool_inputs(node)?;
        slide.restore(rerun_all(node, &[x, y, (2, slide.gradient(node.bounded(2)?)?)])?[0])
    },
    "MaxPool3DGradGrad" | "MaxPoolGradGrad" | "MaxPoolGradGradV2" => |node| {
        let (slide, [x, y]) = max_pool_inputs(node)?;
        let direction = slide.place(&node.bounded(2)?.fitted(&node.bounded(0)?)?, 0.into());
        slide.result(rerun_all(node, &[x, y, (2, direction)])?[0])
    },
};

/// Results of which the first has the sizes of `x`, and the others are fixed.
fn first_like<'a, const N: usize>(
    x: &Bounded<'a>,
    results: [Tensor<'a>; N],
) -> Result<[Bounded<'a>; N]> {
    let mut results = results.map(Bounded::from);
    results[0] = Bounded::new(results[0].padded, x.sizes.clone())?;
    Ok(results)
}

fn lowest(x: &Bounded) -> Number {
    Number::lowest(x.padded.element())
}

/// How many windows fit along `size` elements.
pub(super) fn steps<'a>(size: Tensor<'a>, along: &WindowDim) -> Tensor<'a> {
    let (stride, reach) =
        (along.stride as i64, (along.size as i64 - 1) * along.dilation as i64 + 1);
    let spread = ((size - 1) * along.base_dilation + 1).max(0);
    (spread + (along.low + along.high + stride - reach)).max(0) / stride
}

/// How a window moves over a bounded image, as an op on padded arrays must see it.
struct Slide<'a> {
    /// One for each dimension, in the node's layout.
    axes: Vec<Axis<'a>>,
}

#[derive(Clone, Copy, Default)]
struct Axis<'a> {
    /// The image's bound and size.
    image: (usize, Size<'a>),
    /// The result's.
    steps: (usize, Size<'a>),
    /// With `SAME` and a stride, how much padding goes in front depends on the size. It is least
    /// for a whole number of strides, so the op is given such a bound, and the image is moved by
    /// the difference. This holds the two.
    moved: Option<(usize, Tensor<'a>)>,
}

impl<'a> Axis<'a> {
    fn new(image: (usize, Size<'a>), along: WindowDim, is_same: bool) -> Self {
        let ((bound, size), stride) = (image, along.stride);
        let Some(size) = size.filter(|_| is_same && stride > 1) else {
            let steps = (along.output_size(bound), size.map(|size| steps(size, &along)));
            return Self { image, steps, moved: None };
        };
        let reach = (along.size - 1) * along.dilation + 1;
        let (most, steps) = (bound.div_ceil(stride) + 1, (size + (stride - 1)) / stride);
        let front = ((steps - 1) * stride + reach - size).max(0) / 2;
        let moved = Some((most * stride, front - reach.saturating_sub(stride) / 2));
        Self { image, steps: (most, Some(steps)), moved }
    }
}

impl<'a> Slide<'a> {
    /// The window's `sizes` have the channels last.
    fn new(node: &Node, sliding: &Sliding, x: &Bounded<'a>, sizes: &[usize]) -> Result<Self> {
        let window = sliding.window(&sliding.layout.reorder(x.padded.dims()), sizes)?;
        let is_same = node.attr::<&str>("padding")? == "SAME";
        let mut axes = vec![Axis::default(); x.rank()];
        for (dim, along) in sliding.layout.reorder((0..x.rank()).collect()).into_iter().zip(window)
        {
            axes[dim] = Axis::new((x.padded.dim(dim), x.sizes[dim]), along, is_same);
        }
        Ok(Self { axes })
    }

    fn of_pool(node: &Node, x: Bounded<'a>) -> Result<(Bounded<'a>, Self)> {
        let (sliding, sizes) = Sliding::of_pool(node)?;
        Self::new(node, &sliding, &x, &sizes).map(|slide| (x, slide))
    }

    /// The result's channels are the kernel's last dimension, or two for a depthwise one.
    fn of_kernel(node: &Node, x: &Bounded<'a>, kernel: &Bounded<'a>) -> Result<Self> {
        let (sliding, dims) = (Sliding::of(node)?, kernel.padded.dims());
        let [ref spatial @ .., inputs, outputs] = dims[..] else { bail!("it has no kernel") };
        let mut slide = Self::new(node, &sliding, x, &[&[1], spatial, &[1]].concat())?;
        let is_depthwise = node.op().starts_with("Depthwise");
        let is_open = |dim: usize| kernel.sizes[dim].is_some();
        let channels = &mut slide.axes[channel_dim(node, x)?];
        let fits = !(0..spatial.len()).any(is_open)
            && channels.image.1.is_some() == is_open(spatial.len())
            && !(is_depthwise && kernel.is_open());
        ensure!(fits, "the shape of its kernel or the number of its channels depends on the data");
        let count = if is_depthwise { inputs * outputs } else { outputs };
        channels.steps = (count, kernel.sizes[spatial.len() + 1]);
        Ok(slide)
    }

    /// The image for the op, which reads `fill` outside it.
    fn place(&self, x: &Bounded<'a>, fill: Number) -> Tensor<'a> {
        self.axes.iter().enumerate().fold(x.filled(fill), |x, (dim, axis)| match axis.moved {
            Some((bound, shift)) => {
                let positions = x.tracer().iota(&Shape::new(S32, [bound]), 0);
                x.pad_in(dim, fill, 1, 1).take(dim, positions - shift + 1)
            }
            None => x,
        })
    }

    /// The inverse of [`Self::place`].
    fn restore(&self, mut x: Tensor<'a>) -> Result<Bounded<'a>> {
        for (dim, axis) in self.axes.iter().enumerate() {
            if let Some((_, shift)) = axis.moved {
                x = x.dynamic_slice_in(dim, shift, axis.image.0);
            }
        }
        Bounded::new(x, self.axes.iter().map(|axis| axis.image.1).collect())
    }

    fn result(&self, y: Tensor<'a>) -> Result<Bounded<'a>> {
        Bounded::new(y, self.axes.iter().map(|axis| axis.steps.1).collect())
    }

    /// An array like the result, for the op.
    fn fit(&self, y: Bounded<'a>) -> Result<Bounded<'a>> {
        let bounds = Vec::from_iter(self.axes.iter().map(|axis| axis.steps.0));
        y.clone().fitted(&self.result(y.padded.scalar_like(0).broadcast_to(&bounds))?)
    }

    fn gradient(&self, g: Bounded<'a>) -> Result<Tensor<'a>> {
        Ok(self.fit(g)?.filled(0))
    }
}

fn channel_dim(node: &Node, x: &Bounded) -> Result<usize> {
    axis(if Layout::of(node)? == Layout::ChannelsLast { -1 } else { 1 }, x.rank())
}

/// If the number of channels is open, there is one group of them.
fn convolution<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut both = [node.bounded(0)?, node.bounded(1)?];
    let channels = [(0, channel_dim(node, &both[0])?), (1, axis(-2, both[1].rank())?)];
    if channels.iter().all(|&(array, dim)| both[array].sizes[dim].is_some()) {
        unify(&mut both, &channels);
    }
    let [x, kernel] = &both;
    let slide = Slide::of_kernel(node, x, kernel)?;
    slide.result(rerun_all(node, &[(0, slide.place(x, 0.into())), (1, kernel.filled(0))])?[0])
}

fn image_gradient<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let x = shape_input(node, 0)?;
    let slide = Slide::of_kernel(node, &x, &node.input(1)?.into())?;
    let shape = dims_input(slide.place(&x, 0.into()));
    slide.restore(rerun_all(node, &[(0, shape), (2, slide.gradient(node.bounded(2)?)?)])?[0])
}

fn kernel_gradient<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let x = node.bounded(0)?;
    let slide = Slide::of_kernel(node, &x, &shape_input(node, 1)?)?;
    rerun_all(node, &[(0, slide.place(&x, 0.into())), (2, slide.gradient(node.bounded(2)?)?)])
}

/// The share of each window that is real, of all that the op takes to be.
fn real_share<'a>(node: &Node<'a>, slide: &Slide<'a>, x: &Bounded<'a>) -> Result<Tensor<'a>> {
    let is_real = slide.place(&x.clone().map(|x| x.full_like(1)), 0.into());
    Ok(node.run_as("AvgPool", &[is_real])?[0])
}

fn average_pool<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, slide) = Slide::of_pool(node, node.bounded(0)?)?;
    let average = rerun_all(node, &[(0, slide.place(&x, 0.into()))])?[0];
    slide.result(average / real_share(node, &slide, &x)?)
}

fn average_pool_gradient<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let g = node.bounded(1)?;
    let form = shape_input(node, 0)?.map(|x| x.convert(g.padded.element()));
    let (x, slide) = Slide::of_pool(node, form)?;
    let share = real_share(node, &slide, &x)?;
    let g = slide.fit(g)?.map(|g| g / share).filled(0);
    slide.restore(rerun_all(node, &[(0, dims_input(slide.place(&x, 0.into()))), (1, g)])?[0])
}

/// The pool's image and result, which its gradients take first.
fn max_pool_inputs<'a>(node: &Node<'a>) -> Result<(Slide<'a>, [(usize, Tensor<'a>); 2])> {
    let (x, slide) = Slide::of_pool(node, node.bounded(0)?)?;
    let inputs = [(0, slide.place(&x, lowest(&x))), (1, slide.fit(node.bounded(1)?)?.padded)];
    Ok((slide, inputs))
}

fn patches<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, sizes) = (node.bounded(0)?, node.attr::<Vec<usize>>("ksizes")?);
    let sliding = Sliding::new(node, node.attr("strides")?, node.attr("rates")?)?;
    let slide = Slide::new(node, &sliding, &x, &sizes)?;
    let y = slide.result(rerun_all(node, &[(0, slide.place(&x, 0.into()))])?[0])?;
    Ok(close_blocks(node, y, 3, sizes[1] * sizes[2]))
}
