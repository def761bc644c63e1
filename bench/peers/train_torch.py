#!/usr/bin/env python3
"""Time the classic network's updates in PyTorch on the CPU. usage: train_torch.py [BATCH]"""

import json
import statistics
import sys
import time

import torch
from torch import cos, nn, sin

BATCH = int(sys.argv[1]) if len(sys.argv) > 1 else 256
UPDATES = 300


def features(points: torch.Tensor) -> torch.Tensor:
    x, y, t = points.T
    u, v, w = torch.pi * points.T
    return torch.stack(
        [
            x,
            y,
            t,
            torch.ones_like(x),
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


torch.manual_seed(0)
network = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 3))
adam = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
points = torch.rand(UPDATES, BATCH, 3) * 2 - 1
colours = 0.5 + 0.3 * cos(2 * points)
seconds, losses = [], []
for _ in range(6):
    began = time.perf_counter()
    for inputs, wanted in zip(points, colours, strict=True):
        adam.zero_grad()
        loss = nn.functional.mse_loss(network(features(inputs)), wanted)
        loss.backward()
        adam.step()
        losses.append(loss.detach())
    seconds.append(time.perf_counter() - began)
print(
    json.dumps(
        {
            "peer": f"torch {torch.__version__}",
            "batch": BATCH,
            "update_us": statistics.median(seconds[1:]) / UPDATES * 1e6,
            "first_loss": float(losses[0]),
            "last_loss": float(losses[-1]),
        }
    )
)
