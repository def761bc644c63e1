"""Time networks in PyTorch, with fused Adam. On a GPU the products are in bf16, and a CUDA graph replays the work."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import nn

from . import networks


class Network(nn.Module):
    def __init__(self, name: str, device: str) -> None:
        super().__init__()
        layers = [part for i, o in pairwise(networks.WIDTHS[name]) for part in (nn.Linear(i, o), nn.ReLU())]
        self.layers = nn.Sequential(*layers[:-1])
        self.cells = torch.tensor(networks.CELLS, device=device)
        entries = len(networks.CELLS) * networks.TABLE
        self.table = nn.Parameter(1e-4 * torch.randn(entries, 2)) if name == "hash" else None
        self.to(device)

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        if self.table is None:
            features = networks.classic_features(torch, points)
        else:
            features = networks.grid_features(torch, points, self.table, self.cells, torch.Tensor.long)
        with torch.autocast("cuda", torch.bfloat16, enabled=points.is_cuda, cache_enabled=False):
            return self.layers(features).float()


def as_graph(work: Callable[[], object]) -> Callable[[], object]:
    # The first runs allocate, and a capture needs them to have been on a stream of their own.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def time_each(work: Callable[[], object], count: int, on_gpu: bool) -> float:
    once = as_graph(work) if on_gpu else work

    def repeat() -> None:
        for _ in range(count):
            once()
        if on_gpu:
            torch.cuda.synchronize()

    return networks.seconds(repeat, on_gpu) / count


def time_update(name: str, batch: int, on_gpu: bool) -> float:
    device = "cuda" if on_gpu else "cpu"
    network = Network(name, device)
    adam = torch.optim.Adam(network.parameters(), 1e-3, fused=True, capturable=on_gpu)
    points = torch.rand(batch, 3, device=device) * 2 - 1
    colours = 0.5 + 0.3 * torch.cos(2 * points)

    def loss() -> torch.Tensor:
        return nn.functional.mse_loss(network(points), colours)

    def update() -> None:
        adam.zero_grad()
        loss().backward()
        adam.step()

    with torch.no_grad():
        first = loss()
    seconds = time_each(update, min(300, networks.updates_for(batch)), on_gpu)
    if not loss() < first:
        raise SystemExit(f"{name} does not learn")
    return seconds


def time_picture(name: str) -> float:
    network = Network(name, "cuda").requires_grad_(False)
    points = torch.rand(networks.PIXELS, 3, device="cuda") * 2 - 1
    return time_each(lambda: network(points), 10, True)


torch.manual_seed(0)
networks.main(f"torch {torch.__version__}", time_update, time_picture)
