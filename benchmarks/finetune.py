"""What the library's loop costs: FineTune against a hand-written loop on the same model.

Both are in CPU time on one thread. The library's is given twice: for the work that its ``seconds``
covers, and for the whole call with the checks before and after.
"""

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
    started = time.process_time()
    optimizer = torch.optim.Adam(model.parameters(), LR, fused=True)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(x)).split(BATCH_SIZE):
            optimizer.zero_grad()
            F.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
    return time.process_time() - started


def by_library(model: nn.Module, x: torch.Tensor, y: torch.Tensor) -> tuple[float, float]:
    data, recipe = TensorDataset(x, y), unlearn.Recipe(30, BATCH_SIZE, LR)
    adapter = unlearn.classification()
    working = []

    class Timed(unlearn.FineTune):
        def produce(self, request):
            started = time.process_time()
            produced = super().produce(request)
            working.append(time.process_time() - started)
            return produced

    started = time.process_time()
    Timed(EPOCHS).run(model, forget=data, retain=data, adapter=adapter, recipe=recipe)
    return working[0], time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="the fastest of these counts")
    torch.set_num_threads(1)
    repeats = parser.parse_args().repeats
    for name, width, n_examples in (("small", 64, 6400), ("large", 1024, 6400)):
        model = nn.Sequential(
            nn.Linear(64, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 10),
        )
        x, y = torch.randn(n_examples, 64), torch.randint(10, (n_examples,))
        runs = [(by_hand(model, x, y), *by_library(model, x, y)) for _ in range(repeats)]
        hand, library, whole = map(min, zip(*runs, strict=True))
        print(
            f"{name} MLP: {EPOCHS * n_examples / library:,.0f} examples/s,"
            f" {library / hand:.2f} times the hand-written loop's time,"
            f" or {whole / hand:.2f} with the checks"
        )


if __name__ == "__main__":
    main()
