//! The recurrent cells that TensorFlow runs as single ops.
//!
//! Their weights multiply the input and the state joined together. Here the two products are kept
//! apart, so that the input's can be taken out of the loop and done for all steps at once.

use super::prelude::*;

pub(super) const OPS: Table = ops! {
    "BlockLSTM" | "BlockLSTMV2" => lstm_sequence,
    "GRUBlockCell" => gru_cell,
    "LSTMBlockCell" => lstm_cell,
};

/// The input's share of an affine map of `[x, h]`, and the weights that are left for `h`.
fn project<'a>(x: Tensor<'a>, weights: Tensor<'a>, bias: Tensor<'a>) -> Result<[Tensor<'a>; 2]> {
    let ([rows, _], inputs) = (weights.dims_of()?, x.dim(axis(-1, x.rank())?));
    Ok([x.matmul(weights.slice_in(0, 0..inputs)) + bias, weights.slice_in(0, inputs..rows)])
}

fn split_gates<const N: usize>(all: Tensor) -> Result<[Tensor; N]> {
    let [_, width] = all.dims_of()?;
    ensure!(width % N == 0, "{width} columns of weights are not {N} gates");
    Ok(std::array::from_fn(|gate| all.slice_in(1, gate * width / N..(gate + 1) * width / N)))
}

fn gru_cell<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 4]> {
    let [x, h, gate_weights, candidate_weights, gate_bias, candidate_bias] = node.inputs()?;
    let [from_input, recurrent] = project(x, gate_weights, gate_bias)?;
    let [reset, update] = split_gates(from_input + h.matmul(recurrent))?.map(Tensor::logistic);
    let [from_input, recurrent] = project(x, candidate_weights, candidate_bias)?;
    let candidate = (from_input + (reset * h).matmul(recurrent)).tanh();
    Ok([reset, update, candidate, update * (h - candidate) + candidate])
}

struct Lstm<'a> {
    /// The input's share of the gates.
    from_input: Tensor<'a>,
    initial_cell: Tensor<'a>,
    initial_hidden: Tensor<'a>,
    recurrent: Tensor<'a>,
    /// For the input, forget and output gates.
    peepholes: Option<[Tensor<'a>; 3]>,
    forget_bias: f64,
    clip: f64,
    /// `BlockLSTMV2` has the forget gate's columns before the candidate's.
    forget_first: bool,
}

/// A step gives the input gate, the cell, the forget and output gates, the candidate, the squashed
/// cell and the hidden state.
const LSTM_OUTPUTS: usize = 7;
const CELL: usize = 1;
const HIDDEN: usize = 6;

impl<'a> Lstm<'a> {
    /// `first` is the position of `x` among the inputs.
    fn of(node: &Node<'a>, first: usize) -> Result<Self> {
        let input = |offset| node.input(first + offset);
        let [from_input, recurrent] = project(input(0)?, input(3)?, input(7)?)?;
        let peepholes = [input(4)?, input(5)?, input(6)?];
        let is_v2 = node.op() == "BlockLSTMV2";
        Ok(Self {
            from_input,
            initial_cell: input(1)?,
            initial_hidden: input(2)?,
            recurrent,
            peepholes: node.attr_or("use_peephole", false)?.then_some(peepholes),
            forget_bias: node.attr_or("forget_bias", if is_v2 { 0.0 } else { 1.0 })?,
            clip: node.attr_or("cell_clip", if is_v2 { 0.0 } else { 3.0 })?,
            forget_first: is_v2,
        })
    }

    fn step(&self, x: Tensor<'a>, cell: Tensor<'a>, hidden: Tensor<'a>) -> Result<Vec<Tensor<'a>>> {
        let mut gates = split_gates(x + hidden.matmul(self.recurrent))?;
        if self.forget_first {
            gates.swap(1, 2);
        }
        let [input, candidate, forget, output] = gates;
        let gate = |sum: Tensor<'a>, peephole: usize, cell: Tensor<'a>| {
            self.peepholes.map_or(sum, |weights| sum + cell * weights[peephole]).logistic()
        };
        let (input, forget) = (gate(input, 0, cell), gate(forget + self.forget_bias, 1, cell));
        let candidate = candidate.tanh();
        let mut cell = candidate * input + cell * forget;
        if self.clip > 0.0 {
            cell = cell.clamp(-self.clip, self.clip);
        }
        let (output, squashed) = (gate(output, 2, cell), cell.tanh());
        Ok(vec![input, cell, forget, output, candidate, squashed, squashed * output])
    }
}

fn lstm_cell<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let lstm = Lstm::of(node, 0)?;
    lstm.step(lstm.from_input, lstm.initial_cell, lstm.initial_hidden)
}

/// Steps past the sequence's length are zero.
fn lstm_sequence<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (tracer, lstm) = (node.tracer(), Lstm::of(node, 1)?);
    let [steps, batch, width] = lstm.from_input.dims_of()?;
    let history = tracer.zeros(&lstm.from_input.shape().with_dims([steps, batch, width / 4]));
    let mut state = vec![history; LSTM_OUTPUTS];
    if steps > 0 {
        state.extend([lstm.initial_cell, lstm.initial_hidden]);
        let length = node.scalar(0)?.clamp(0, steps).convert(S32);
        state = tracer.for_loop(length, &state, |time, state| {
            tracer.attempt_all(state.len(), || {
                let x = lstm.from_input.dynamic_slice_in(0, time, 1).squeeze(&[0]);
                let outputs = lstm.step(x, state[LSTM_OUTPUTS], state[LSTM_OUTPUTS + 1])?;
                let histories = state.iter().zip(&outputs).map(|(history, output)| {
                    history.dynamic_update_slice_in(0, output.expand_dims(&[0]), time)
                });
                Ok(histories.chain([outputs[CELL], outputs[HIDDEN]]).collect())
            })
        });
        state.truncate(LSTM_OUTPUTS);
    }
    Ok(state)
}
