#!/usr/bin/env python3
"""Time `train.slang` on a Vulkan device through slangpy. usage: train_slang.py [BATCH]

It needs lavapipe 26 or a GPU. The driver's first compile takes most of a minute and is not counted.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import slangpy as spy

BATCH = int(sys.argv[1]) if len(sys.argv) > 1 else 256
UPDATES = max(16, 16_384 // BATCH)
device = spy.Device(type=spy.DeviceType.vulkan, compiler_options={"include_paths": [Path(__file__).parent]})


def buffer(values: np.ndarray) -> spy.Buffer:
    usage = spy.BufferUsage.shader_resource | spy.BufferUsage.unordered_access
    return device.create_buffer(usage=usage, data=values.astype(np.float32))


def median_seconds(record: Callable[[spy.CommandEncoder], None]) -> float:
    seconds = []
    for _ in range(6):
        encoder = device.create_command_encoder()
        record(encoder)
        commands = encoder.finish()
        began = time.perf_counter()
        device.submit_command_buffer(commands)
        device.wait()
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds[1:]))


differentiate, adam, image = (
    device.create_compute_kernel(device.load_program("train.slang", [entry]))
    for entry in ("differentiate", "adam", "image")
)
rng = np.random.default_rng(0)
points = rng.uniform(-1, 1, (BATCH, 4))
samples = buffer(np.hstack([points, 0.5 + 0.3 * np.cos(2 * points)]).ravel())
weights = buffer(rng.uniform(-0.3, 0.3, 1699))
gradients, moments, pixels = (buffer(np.zeros(n)) for n in (1699, 1699 * 4, 1920 * 1080 * 4))


def train(encoder: spy.CommandEncoder) -> None:
    for _ in range(UPDATES):
        differentiate.dispatch(
            [BATCH, 1, 1],
            batch=BATCH,
            command_encoder=encoder,
            vars={"weights": weights, "gradients": gradients, "samples": samples},
        )
        adam.dispatch(
            [1699, 1, 1], command_encoder=encoder, vars={"gradients": gradients, "moments": moments, "updated": weights}
        )


def draw(encoder: spy.CommandEncoder) -> None:
    image.dispatch([1920, 1080, 1], vars={"weights": weights, "pixels": pixels}, command_encoder=encoder)


update_us = median_seconds(train) / UPDATES * 1e6
image_ms = median_seconds(draw) * 1e3
red = pixels.to_numpy().view(np.float32).reshape(1080, 1920, 4)[..., 0]
wanted = 0.5 + 0.3 * np.cos(2 * ((np.arange(1920) + 0.5) / 960 - 1))
print(
    json.dumps(
        {
            "peer": f"slangpy {spy.__version__}",
            "device": device.info.adapter_name,
            "batch": BATCH,
            "update_us": update_us,
            "image_ms": image_ms,
            "last_loss": float(np.mean((red - wanted) ** 2)),
        }
    )
)
