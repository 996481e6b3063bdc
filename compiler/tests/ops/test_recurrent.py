"""The recurrent cells that TensorFlow runs as single ops."""

import numpy as np

from arrays import f16, f32, floats, s64
from cases import cases, const, op


def lstm_operands(batch, cells, inputs, dtype=f32):
    """Everything after `x`: the state, the weights, the peepholes and the bias."""
    shapes = [(batch, cells)] * 2 + [(inputs + cells, 4 * cells)] + [(cells,)] * 3 + [(4 * cells,)]
    return [floats(*shape, dtype=dtype, low=-1, high=1) for shape in shapes]


@cases
def test_cells():
    for batch, cells, inputs in ((1, 1, 1), (3, 5, 7), (2, 17, 4)):
        x = floats(batch, inputs)
        operands = x, *lstm_operands(batch, cells, inputs)
        yield op.LSTMBlockCell(*operands)
        yield op.LSTMBlockCell(*operands, use_peephole=True, cell_clip=0.3, forget_bias=-0.5)
        yield op.LSTMBlockCell(*operands, cell_clip=-1.0)
        weights = floats(inputs + cells, 2 * cells), floats(inputs + cells, cells)
        yield op.GRUBlockCell(x, floats(batch, cells), *weights, floats(2 * cells), floats(cells))
    yield op.LSTMBlockCell(floats(2, 3, dtype=f16), *lstm_operands(2, 4, 3, f16)).within(1e-2)


def states(i, cs, f, o, ci, co, h):
    """The results that TensorFlow defines past the last step."""
    return cs, h


@cases
def test_sequences():
    for name in ("BlockLSTM", "BlockLSTMV2"):
        operands = floats(4, 2, 3), *lstm_operands(2, 5, 3)
        yield op[name](const(4, s64), *operands)
        yield op[name](np.array(4, s64), *operands, use_peephole=True, cell_clip=0.4)
        for steps in (0, 2):
            yield op[name](np.array(steps, s64), *operands).then(states)
        yield op[name](const(3, s64), *operands).then(lambda *results: results[-1])
    yield op.BlockLSTM(const(1, s64), floats(1, 1, 2), *lstm_operands(1, 3, 2), forget_bias=2.0)
