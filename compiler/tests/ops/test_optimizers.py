"""One step of each optimiser."""

import numpy as np

from arrays import c64, f16, f32, f64, floats, s64
from cases import cases, op, variable

# The inputs after the variable itself: `slot` and `squares` are variables of any sign and
# positive, `grad` is the gradient, and a number is a scalar.
OPTIMIZERS = {
    "GradientDescent": [0.1, "grad"],
    "ProximalGradientDescent": [0.3, 0.9, 0.2, "grad"],
    "Momentum": ["slot", 0.1, "grad", 0.9],
    "KerasMomentum": ["slot", 0.1, "grad", 0.9],
    "Adagrad": ["squares", 0.1, "grad"],
    "AdagradV2": ["squares", 0.1, 0.01, "grad"],
    "ProximalAdagrad": ["squares", 0.3, 0.9, 0.2, "grad"],
    "AdagradDA": ["slot", "squares", "grad", 0.3, 0.2, 0.1, "step"],
    "Adadelta": ["squares", "squares", 0.1, 0.9, 0.01, "grad"],
    "Adam": ["slot", "squares", 0.81, 0.98, 0.1, 0.9, 0.99, 0.01, "grad"],
    "AdaMax": ["slot", "squares", 0.81, 0.1, 0.9, 0.99, 0.01, "grad"],
    "RMSProp": ["squares", "slot", 0.1, 0.9, 0.5, 0.01, "grad"],
    "CenteredRMSProp": ["slot", "squares", "slot", 0.1, 0.9, 0.5, 4.0, "grad"],
    "Ftrl": ["squares", "slot", "grad", 0.3, 0.9, 0.2, -0.5],
    "FtrlV2": ["squares", "slot", "grad", 0.3, 0.9, 0.2, 0.1, -0.7],
    "AddSign": ["slot", 0.1, 1.5, 0.8, 0.9, "grad"],
    "PowerSign": ["slot", 0.1, 1.5, 0.8, 0.9, "grad"],
}


def step(name, shape=(19,), dtype=f32, inputs=None, **attributes):
    def operand(kind):
        match kind:
            case "slot":
                return variable(floats(*shape, dtype=dtype))
            case "squares":
                return variable(floats(*shape, dtype=dtype, low=0.5))
            case "grad":
                return floats(*shape, dtype=dtype)
            case "step":
                return np.array(3, s64)
        return np.array(kind, dtype)

    operands = map(operand, ["slot", *(inputs or OPTIMIZERS[name])])
    return op[f"ResourceApply{name}"](*operands, **attributes)


@cases
def test_every_optimizer():
    for name in OPTIMIZERS:
        yield step(name)
        yield step(name, (2, 1, 3), f64)
        yield step(name, ())
        yield step(name, (0, 2))


@cases
def test_variants():
    for name in ("Momentum", "KerasMomentum", "Adam"):
        yield step(name, use_nesterov=True)
    for name in ("Adagrad", "AdagradV2"):
        yield step(name, update_slots=False)
    for name in ("Ftrl", "FtrlV2"):
        yield step(name, multiply_linear_by_lr=True)
    for name in ("GradientDescent", "Momentum", "Adagrad", "Adadelta", "Adam", "RMSProp"):
        yield step(name, (3,), c64)
        yield step(name, (3,), f16).within(2e-2)
    yield step("ProximalGradientDescent", inputs=[0.3, 0, 0.2, "grad"])
    yield step("ProximalAdagrad", inputs=["squares", 0.3, 0, 0, "grad"])
    yield step("AdagradDA", inputs=["slot", "squares", "grad", 0.3, 0, 0.1, "step"])
    yield step("Ftrl", inputs=["squares", "slot", "grad", 0.3, 0, 0, 0])
