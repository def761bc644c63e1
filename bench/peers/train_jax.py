"""Time networks in JAX, with all updates in one compiled loop. On a GPU the products are in bf16."""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import networks

# The matrices and biases, and the grid's table if there is one.
Weights = tuple[list[tuple[jax.Array, jax.Array]], jax.Array | None]
# The weights, Adam's two moments, and the number of the update.
State = tuple[Weights, Weights, Weights, float]

rng = np.random.default_rng(0)


def uniform(bound: float, *shape: int) -> jax.Array:
    return jnp.array(rng.uniform(-bound, bound, shape), jnp.float32)


def seeded(network: str) -> Weights:
    layers = [(uniform((6 / (i + o)) ** 0.5, i, o), jnp.zeros(o)) for i, o in pairwise(networks.WIDTHS[network])]
    table = uniform(1e-4, len(networks.CELLS) * networks.TABLE, 2) if network == "hash" else None
    return layers, table


def predict(weights: Weights, points: jax.Array, dtype: Any) -> jax.Array:
    layers, table = weights
    if table is None:
        h = networks.classic_features(jnp, points)
    else:
        h = networks.grid_features(jnp, points, table, jnp.array(networks.CELLS), jnp.int32)
    for n, (matrix, bias) in enumerate(layers):
        if n > 0:
            h = jnp.maximum(h, 0)
        h = h.astype(dtype) @ matrix.astype(dtype) + bias.astype(dtype)
    return h.astype(jnp.float32)


def time_update(network: str, batch: int, on_gpu: bool) -> float:
    dtype = jnp.bfloat16 if on_gpu else jnp.float32

    def update(state: State, samples: tuple[jax.Array, jax.Array]) -> tuple[State, jax.Array]:
        weights, m, v, n = state
        loss, g = jax.value_and_grad(lambda p: jnp.mean((predict(p, samples[0], dtype) - samples[1]) ** 2))(weights)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        weights = jax.tree.map(
            lambda p, m, v: p - 1e-3 * m / (1 - 0.9**n) / (jnp.sqrt(v / (1 - 0.999**n)) + 1e-8), weights, m, v
        )
        return (weights, m, v, n + 1), loss

    with jax.default_device(jax.devices("gpu" if on_gpu else "cpu")[0]):
        points = uniform(1, networks.updates_for(batch), batch, 3)
        data = (points, 0.5 + 0.3 * jnp.cos(2 * points))
        start = seeded(network)
        zeros = jax.tree.map(jnp.zeros_like, start)
        train = jax.jit(lambda state, data: jax.lax.scan(update, state, data)[1])
        losses = train((start, zeros, zeros, 1.0), data)
        if not losses[-1] < losses[0]:
            raise SystemExit(f"{network} does not learn")
        seconds = networks.seconds(lambda: train((start, zeros, zeros, 1.0), data).block_until_ready(), on_gpu)
        return seconds / len(points)


def time_picture(network: str) -> float:
    weights = seeded(network)
    points = uniform(1, networks.PIXELS, 3)
    draw = jax.jit(lambda weights, points: predict(weights, points, jnp.bfloat16))
    return networks.seconds(lambda: jax.block_until_ready([draw(weights, points) for _ in range(10)]), True) / 10


networks.main(f"jax {jax.__version__}", time_update, time_picture)
