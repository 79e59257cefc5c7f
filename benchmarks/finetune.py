"""What the library's loop costs: FineTune against a hand-written loop on the same model."""

import argparse
import copy
import time

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import TensorDataset

import unlearn

BATCH_SIZE, EPOCHS, LR = 64, 4, 1e-3


def by_hand(model: nn.Module, x: torch.Tensor, y: torch.Tensor) -> float:
    model = copy.deepcopy(model)
    started = time.perf_counter()
    optimizer = torch.optim.Adam(model.parameters(), LR, fused=True)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(x)).split(BATCH_SIZE):
            optimizer.zero_grad()
            F.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
    return time.perf_counter() - started


def by_library(model: nn.Module, x: torch.Tensor, y: torch.Tensor) -> float:
    data, recipe = TensorDataset(x, y), unlearn.Recipe(30, BATCH_SIZE, LR)
    adapter = unlearn.classification()
    method = unlearn.FineTune(EPOCHS)
    return method.run(model, forget=data, retain=data, adapter=adapter, recipe=recipe).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the fastest of these counts")
    repeats = parser.parse_args().repeats
    for name, width, n_examples in (("small", 64, 6400), ("large", 1024, 1280)):
        model = nn.Sequential(
            nn.Linear(64, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 10),
        )
        x, y = torch.randn(n_examples, 64), torch.randint(10, (n_examples,))
        runs = [(by_hand(model, x, y), by_library(model, x, y)) for _ in range(repeats)]
        hand, library = map(min, zip(*runs, strict=True))
        print(
            f"{name} MLP: {EPOCHS * n_examples / library:,.0f} examples/s,"
            f" {library / hand:.2f} times the hand-written loop's time"
        )


if __name__ == "__main__":
    main()
