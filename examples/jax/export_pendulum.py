"""Writes a JAX function, with a scan and a gradient through it, as HLO text."""

from pathlib import Path

import jax.numpy as jnp

import jax

State = tuple[jax.Array, jax.Array]


def final_angle(length: jax.Array, angle: jax.Array) -> jax.Array:
    """Where a pendulum that is let go at `angle` is after one second."""

    def step(state: State, _: None) -> tuple[State, None]:
        angle, speed = state
        speed -= 0.001 * 9.81 / length * jnp.sin(angle)
        return (angle + 0.001 * speed, speed), None

    (angle, _), _ = jax.lax.scan(step, (angle, 0 * angle), length=1000)
    return angle


swing = jax.jit(jax.value_and_grad(final_angle))
example = jnp.float32(2), jnp.float32(1)
Path("pendulum.hlo").write_text(swing.lower(*example).as_text("hlo"))
print("JAX:   angle {:.4f}, by length {:.4f}".format(*swing(*example)))
