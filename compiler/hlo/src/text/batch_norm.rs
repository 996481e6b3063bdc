//! XLA's three batch norms, which TensorFlow prints.

use super::operations::Line;
use crate::{Tensor, other_dims};
use firnc_base::ElementType::F32;
use firnc_base::{Result, Shape};

/// The dimension of an array that holds features, and what keeps their variances from zero.
struct Features<'t> {
    x: Tensor<'t>,
    dim: usize,
    others: Vec<usize>,
    epsilon: Tensor<'t>,
}

impl<'t> Features<'t> {
    fn spread(&self, vector: Tensor<'t>) -> Tensor<'t> {
        vector.broadcast_in_dim(&self.x.dims(), &[self.dim])
    }

    fn gain(&self, variance: Tensor<'t>) -> Tensor<'t> {
        (variance + self.epsilon).rsqrt()
    }

    fn apply(&self, [scale, offset, mean, variance]: [Tensor<'t>; 4]) -> Tensor<'t> {
        let centred = self.x - self.spread(mean);
        centred * self.spread(scale * self.gain(variance)) + self.spread(offset)
    }
}

impl<'t> Line<'_, 't> {
    fn features(&self, x: Tensor<'t>) -> Result<Features<'t>> {
        let dim = self.attributes.integer("feature_index")?;
        let epsilon = self.attributes.required("epsilon", |l| l.literal(&Shape::scalar(F32)))?;
        let epsilon = self.tracer.constant(epsilon).convert(x.element());
        Ok(Features { x, dim, others: other_dims(x.rank(), &[dim]), epsilon })
    }

    pub(super) fn batch_norm_inference(&self) -> Result<Vec<Tensor<'t>>> {
        let [x, parameters @ ..] = self.arrays::<5>()?;
        Ok(vec![self.features(x)?.apply(parameters)])
    }

    pub(super) fn batch_norm_training(&self) -> Result<Vec<Tensor<'t>>> {
        let [x, scale, offset] = self.arrays()?;
        let features = self.features(x)?;
        let mean = x.mean(&features.others);
        let variance = (x - features.spread(mean)).square().mean(&features.others);
        Ok(vec![features.apply([scale, offset, mean, variance]), mean, variance])
    }

    /// The gradients of the operand, the scale and the offset.
    pub(super) fn batch_norm_grad(&self) -> Result<Vec<Tensor<'t>>> {
        let [x, scale, mean, variance, g] = self.arrays()?;
        let features = self.features(x)?;
        let (gain, others) = (features.gain(variance), &features.others);
        let normalized = (x - features.spread(mean)) * features.spread(gain);
        let average = |terms: Tensor<'t>| features.spread(terms.mean(others));
        let direct = g - average(g) - normalized * average(g * normalized);
        Ok(vec![
            direct * features.spread(scale * gain),
            (g * normalized).sum(others),
            g.sum(others),
        ])
    }
}
