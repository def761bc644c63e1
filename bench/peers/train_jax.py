#!/usr/bin/env python3
"""Time the classic network's updates in JAX on the CPU, all in one compiled loop. usage: train_jax.py [BATCH]"""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

BATCH = int(sys.argv[1]) if len(sys.argv) > 1 else 256
UPDATES = max(50, 512_000 // BATCH)

Layers = list[tuple[jax.Array, jax.Array]]
# The weights, Adam's two moments, and the number of the update.
State = tuple[Layers, Layers, Layers, float]


def predict(layers: Layers, points: jax.Array) -> jax.Array:
    x, y, t = points.T
    u, v, w = jnp.pi * points.T
    sin, cos = jnp.sin, jnp.cos
    h = jnp.stack(
        [
            x,
            y,
            t,
            jnp.ones_like(x),
            sin(u),
            cos(u),
            sin(v),
            cos(v),
            sin(w),
            cos(w),
            sin(u + v),
            cos(u - v),
            sin(2 * u),
            sin(2 * v),
            cos(2 * u),
            cos(2 * v),
        ],
        -1,
    )
    for matrix, bias in layers[:-1]:
        h = jnp.maximum(h @ matrix + bias, 0)
    return h @ layers[-1][0] + layers[-1][1]


def update(state: State, batch: tuple[jax.Array, jax.Array]) -> tuple[State, jax.Array]:
    layers, m, v, n = state
    loss, g = jax.value_and_grad(lambda p: jnp.mean((predict(p, batch[0]) - batch[1]) ** 2))(layers)
    m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
    v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
    layers = jax.tree.map(
        lambda p, m, v: p - 1e-3 * m / (1 - 0.9**n) / (jnp.sqrt(v / (1 - 0.999**n)) + 1e-8), layers, m, v
    )
    return (layers, m, v, n + 1), loss


rng = np.random.default_rng(0)
points = jnp.array(rng.uniform(-1, 1, (UPDATES, BATCH, 3)), jnp.float32)
colours = 0.5 + 0.3 * jnp.cos(2 * points)
start = [
    (jnp.array(rng.uniform(-1, 1, (i, o)) * (6 / (i + o)) ** 0.5, jnp.float32), jnp.zeros(o))
    for i, o in ((16, 32), (32, 32), (32, 3))
]
zeros = jax.tree.map(jnp.zeros_like, start)
train = jax.jit(lambda data: jax.lax.scan(update, (start, zeros, zeros, 1.0), data)[1])
seconds = []
for _ in range(6):
    began = time.perf_counter()
    losses = train((points, colours)).block_until_ready()
    seconds.append(time.perf_counter() - began)
print(
    json.dumps(
        {
            "peer": f"jax {jax.__version__}",
            "batch": BATCH,
            "update_us": float(np.median(seconds[1:])) / UPDATES * 1e6,
            "first_loss": float(losses[0]),
            "last_loss": float(losses[-1]),
        }
    )
)
