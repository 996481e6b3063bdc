//! One step of each optimiser.
//!
//! An op's inputs are its variables, the weights first, and then scalars with the gradient
//! somewhere among them.

use super::prelude::*;

pub(super) const OPS: Table = ops! {
    "ResourceApplyAdaMax" => adamax,
    "ResourceApplyAdadelta" => adadelta,
    "ResourceApplyAdagrad" => adagrad,
    "ResourceApplyAdagradDA" => dual_averaging,
    "ResourceApplyAdagradV2" => adagrad_v2,
    "ResourceApplyAdam" => adam,
    "ResourceApplyAddSign" => |node| by_sign(node, |base, agreement| base + agreement),
    "ResourceApplyCenteredRMSProp" => centered_rms_prop,
    "ResourceApplyFtrl" => ftrl,
    "ResourceApplyFtrlV2" => ftrl_v2,
    "ResourceApplyGradientDescent" => |node| step(node, 2, |[x], [rate], g| [x - rate * g]),
    "ResourceApplyKerasMomentum" => keras_momentum,
    "ResourceApplyMomentum" => momentum,
    "ResourceApplyPowerSign" => |node| by_sign(node, |log, agreement| (log * agreement).exp()),
    "ResourceApplyProximalAdagrad" => proximal_adagrad,
    "ResourceApplyProximalGradientDescent" => |node| {
        step(node, 4, |[x], [rate, l1, l2], g| [proximal(x, g, rate, l1, l2)])
    },
    "ResourceApplyRMSProp" => rms_prop,
};

/// Assigns `update(variables, scalars, gradient)`. `gradient` is a position among the inputs.
fn step<'a, const VARIABLES: usize, const SCALARS: usize>(
    node: &Node<'a>,
    gradient: usize,
    update: impl FnOnce(
        [Tensor<'a>; VARIABLES],
        [Tensor<'a>; SCALARS],
        Tensor<'a>,
    ) -> [Tensor<'a>; VARIABLES],
) -> Result<()> {
    let g = node.input(gradient)?;
    let (mut variables, mut scalars) = ([g; VARIABLES], [g; SCALARS]);
    for (index, variable) in variables.iter_mut().enumerate() {
        *variable = node.variable(index)?;
        let (own, wanted) = (variable.shape(), g.shape());
        ensure!(own == wanted, "variable {index} is {own}, but the gradient is {wanted}");
    }
    for (scalar, index) in scalars.iter_mut().zip((VARIABLES..).filter(|&i| i != gradient)) {
        *scalar = node.scalar(index)?.convert(g.element());
    }
    let mut updated = update(variables, scalars, g).into_iter().enumerate();
    updated.try_for_each(|(index, value)| node.assign(index, value))
}

/// An exponential moving average, after one more sample.
fn blend<'a>(average: Tensor<'a>, sample: Tensor<'a>, decay: Tensor<'a>) -> Tensor<'a> {
    average + (sample - average) * (1.0 - decay)
}

/// `x` moved towards zero by `amount`, but not past it.
fn shrink<'a>(x: Tensor<'a>, amount: Tensor<'a>) -> Tensor<'a> {
    x.sign() * (x.abs() - amount).max(0)
}

fn proximal<'a>(
    x: Tensor<'a>,
    g: Tensor<'a>,
    rate: Tensor<'a>,
    l1: Tensor<'a>,
    l2: Tensor<'a>,
) -> Tensor<'a> {
    shrink(x - rate * g, rate * l1.max(0)) / (1.0 + rate * l2)
}

fn momentum(node: &Node) -> Result<()> {
    let nesterov = node.attr_or("use_nesterov", false)?;
    step(node, 3, |[x, sum], [rate, momentum], g| {
        let sum = sum * momentum + g;
        [x - rate * if nesterov { sum * momentum + g } else { sum }, sum]
    })
}

fn keras_momentum(node: &Node) -> Result<()> {
    let nesterov = node.attr_or("use_nesterov", false)?;
    step(node, 3, |[x, velocity], [rate, momentum], g| {
        let velocity = velocity * momentum - rate * g;
        [x + if nesterov { velocity * momentum - rate * g } else { velocity }, velocity]
    })
}

fn adagrad(node: &Node) -> Result<()> {
    let accumulates = node.attr_or("update_slots", true)?;
    step(node, 3, |[x, squares], [rate], g| {
        let squares = if accumulates { squares + g.square() } else { squares };
        [x - rate * g * squares.rsqrt(), squares]
    })
}

fn adagrad_v2(node: &Node) -> Result<()> {
    let accumulates = node.attr_or("update_slots", true)?;
    step(node, 4, |[x, squares], [rate, epsilon], g| {
        let squares = if accumulates { squares + g.square() } else { squares };
        [x - rate * g / (squares.sqrt() + epsilon), squares]
    })
}

fn proximal_adagrad(node: &Node) -> Result<()> {
    step(node, 5, |[x, squares], [rate, l1, l2], g| {
        let squares = squares + g.square();
        [proximal(x, g, rate * squares.rsqrt(), l1, l2), squares]
    })
}

fn dual_averaging(node: &Node) -> Result<()> {
    step(node, 3, |[_, sum, squares], [rate, l1, l2, steps], g| {
        let (sum, squares) = (sum + g, squares + g.square());
        [-shrink(sum / steps, l1.max(0)) / (l2 + squares.sqrt() / (steps * rate)), sum, squares]
    })
}

fn adadelta(node: &Node) -> Result<()> {
    step(node, 6, |[x, squares, change_squares], [rate, decay, epsilon], g| {
        let squares = blend(squares, g.square(), decay);
        let change = (change_squares + epsilon).sqrt() * (squares + epsilon).rsqrt() * g;
        [x - rate * change, squares, blend(change_squares, change.square(), decay)]
    })
}

fn adam(node: &Node) -> Result<()> {
    let nesterov = node.attr_or("use_nesterov", false)?;
    step(node, 9, |[x, m, v], [beta1_power, beta2_power, rate, beta1, beta2, epsilon], g| {
        let rate = rate * (1.0 - beta2_power).sqrt() / (1.0 - beta1_power);
        let (m, v) = (blend(m, g, beta1), blend(v, g.square(), beta2));
        let direction = if nesterov { blend(m, g, beta1) } else { m };
        [x - rate * direction / (v.sqrt() + epsilon), m, v]
    })
}

fn adamax(node: &Node) -> Result<()> {
    step(node, 8, |[x, m, v], [beta1_power, rate, beta1, beta2, epsilon], g| {
        let (m, v) = (blend(m, g, beta1), (beta2 * v).max(g.abs()));
        [x - rate / (1.0 - beta1_power) * (m / (v + epsilon)), m, v]
    })
}

fn rms_prop(node: &Node) -> Result<()> {
    step(node, 7, |[x, squares, velocity], [rate, decay, momentum, epsilon], g| {
        let squares = blend(squares, g.square(), decay);
        let velocity = velocity * momentum + rate * g / (squares + epsilon).sqrt();
        [x - velocity, squares, velocity]
    })
}

fn centered_rms_prop(node: &Node) -> Result<()> {
    step(node, 8, |[x, mean, squares, velocity], [rate, decay, momentum, epsilon], g| {
        let (mean, squares) = (blend(mean, g, decay), blend(squares, g.square(), decay));
        let velocity = velocity * momentum + rate * g / (squares - mean.square() + epsilon).sqrt();
        [x - velocity, mean, squares, velocity]
    })
}

fn ftrl(node: &Node) -> Result<()> {
    let is_scaled = node.attr_or("multiply_linear_by_lr", false)?;
    step(node, 3, |variables, scalars, g| follow_leader(variables, scalars, [g, g], is_scaled))
}

fn ftrl_v2(node: &Node) -> Result<()> {
    let is_scaled = node.attr_or("multiply_linear_by_lr", false)?;
    step(node, 3, |variables @ [x, _, _], [rate, l1, l2, shrinkage, power], g| {
        follow_leader(variables, [rate, l1, l2, power], [g, g + 2.0 * shrinkage * x], is_scaled)
    })
}

/// If `is_scaled`, the linear term is kept multiplied by the rate, which may then be zero.
fn follow_leader<'a>(
    [x, old_squares, linear]: [Tensor<'a>; 3],
    [rate, l1, l2, power]: [Tensor<'a>; 4],
    [g, penalized]: [Tensor<'a>; 2],
    is_scaled: bool,
) -> [Tensor<'a>; 3] {
    let scaled = |term: Tensor<'a>| if is_scaled { term * rate } else { term };
    let strength = |squares: Tensor<'a>| match is_scaled {
        true => squares.pow(-power),
        false => squares.pow(-power) / rate,
    };
    let squares = old_squares + g.square();
    let (before, after) = (strength(old_squares), strength(squares));
    let linear = linear + scaled(penalized) - (after - before) * x;
    let leader = -shrink(linear, scaled(l1)) / (after + scaled(2.0 * l2));
    [linear.abs().greater(scaled(l1)).select(leader, 0), squares, linear]
}

/// Scales the step by whether the gradient has the sign of its own average.
fn by_sign<'a>(node: &Node<'a>, scale: fn(Tensor<'a>, Tensor<'a>) -> Tensor<'a>) -> Result<()> {
    step(node, 6, |[x, m], [rate, base, sign_decay, beta], g| {
        let m = blend(m, g, beta);
        [x - rate * scale(base, sign_decay * g.sign() * m.sign()) * g, m]
    })
}
