//! Dots and convolutions.

use super::{Tensor, broadcast_dims};
use crate::infer::check_dims;
use crate::{Convolution, DotDims, Op, WindowDim};
use firnc_base::ElementType::{self, F32, Pred, S32};
use firnc_base::{argsort, bail, ensure};

/// A convolution in XLA's general form.
#[derive(Clone, Debug)]
pub struct GeneralConvolution {
    /// Where the input has its `[batch, spatial..., feature]` dimensions.
    pub input: Vec<usize>,
    /// Where the kernel has its `[spatial..., input feature, output feature]` dimensions.
    pub kernel: Vec<usize>,
    /// Where the result has its `[batch, spatial..., feature]` dimensions.
    pub output: Vec<usize>,
    pub window: Vec<WindowDim>,
    /// The spatial dimensions, counted from zero, in which the kernel is reversed.
    pub reversed: Vec<usize>,
    pub feature_groups: usize,
    pub batch_groups: usize,
}

impl GeneralConvolution {
    /// The layouts of [`Convolution`], with no groups.
    pub fn new(window: Vec<WindowDim>) -> Self {
        let [input, kernel, output] = [(); 3].map(|()| (0..window.len() + 2).collect());
        let reversed = Vec::new();
        Self { input, kernel, output, window, reversed, feature_groups: 1, batch_groups: 1 }
    }
}

impl Tensor<'_> {
    /// Runs a contraction whose operands and result may differ in type, in one that holds all.
    pub fn contract_as(
        self,
        other: Self,
        result: ElementType,
        contract: impl FnOnce(Self, Self) -> Self,
    ) -> Self {
        let types = [self.element(), other.element(), result];
        let reach = |e: &ElementType| (e.is_complex(), e.is_float(), e.bytes());
        let common = match types.into_iter().max_by_key(reach).unwrap_or(result) {
            Pred => S32,
            half if half.is_half() && types.iter().any(|&e| e.is_half() && e != half) => F32,
            widest => widest,
        };
        contract(self.convert(common), other.convert(common)).convert(result)
    }

    /// The result has the batch dimensions, then the rest of each operand's.
    pub fn dot(self, other: Self, dims: &DotDims) -> Self {
        self.tracer.apply(Op::Dot(dims.clone()), &[self, other])
    }

    /// Multiplies the matrices in the last two dimensions, and broadcasts the others.
    pub fn matmul(self, other: Self) -> Self {
        self.tracer.attempt(|| {
            let (lhs, rhs) = (self.dims(), other.dims());
            let (Some((lhs_batch, lhs)), Some((rhs_batch, rhs))) =
                (lhs.split_last_chunk::<2>(), rhs.split_last_chunk::<2>())
            else {
                bail!("{} and {} are not both matrices", self.shape(), other.shape());
            };
            let contract = |lhs: Self, rhs: Self, batch: usize| {
                let dims = DotDims {
                    lhs_batch: (0..batch).collect(),
                    rhs_batch: (0..batch).collect(),
                    lhs_contracting: vec![lhs.rank().max(1) - 1],
                    rhs_contracting: vec![batch],
                };
                lhs.dot(rhs, &dims)
            };
            let batch = broadcast_dims(lhs_batch, rhs_batch)?;
            let lhs = self.broadcast_to(&[&batch[..], lhs].concat());
            Ok(match rhs_batch.iter().all(|&size| size == 1) {
                true => contract(lhs, other.reshape(rhs), 0),
                false => {
                    contract(lhs, other.broadcast_to(&[&batch[..], rhs].concat()), batch.len())
                }
            })
        })
    }

    /// In the layouts of [`Convolution`].
    pub fn convolve(self, kernel: Self, window: &[WindowDim], feature_groups: usize) -> Self {
        let details = Convolution { window: window.to_vec(), feature_groups };
        self.tracer.apply(Op::Convolution(details.into()), &[self, kernel])
    }

    pub fn convolve_general(self, kernel: Self, form: &GeneralConvolution) -> Self {
        self.tracer.attempt(|| {
            let mut input = self.transpose(&form.input).checked()?;
            let kernel = kernel.transpose(&form.kernel).reverse(&form.reversed);
            let mut groups = form.feature_groups;
            if form.batch_groups != 1 {
                ensure!(groups == 1, "a convolution cannot have both feature and batch groups");
                groups = form.batch_groups;
                input = input.batch_groups_as_features(groups);
            }
            check_dims(&form.output, input.rank())?;
            Ok(input.convolve(kernel, &form.window, groups).transpose(&argsort(&form.output)))
        })
    }

    /// `[groups * batch, spatial..., feature]` as `[batch, spatial..., groups * feature]`.
    fn batch_groups_as_features(self, groups: usize) -> Self {
        self.tracer.attempt(|| {
            let dims = self.dims();
            let [batch, ref spatial @ .., features] = dims[..] else {
                bail!("{} has no batch and feature dimensions", self.shape());
            };
            ensure!(groups > 0 && batch % groups == 0, "a batch of {batch} is not {groups} groups");
            let split = self.reshape(&[&[groups, batch / groups], spatial, &[features]].concat());
            let merged = [&[batch / groups], spatial, &[groups.saturating_mul(features)]].concat();
            Ok(split.move_dim(0, dims.len() - 1).reshape(&merged))
        })
    }
}
