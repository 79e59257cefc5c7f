"""A CNN with batch norm on scikit-learn's digits: forget a class, or mislabelled examples."""

import argparse
from dataclasses import replace
from functools import partial

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.utils.data import TensorDataset

import unlearn

N_TRAINED, N_MISLABELLED, FORGOTTEN_DIGIT = 1200, 120, 3


def cnn(seed: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


def accuracy(x: Tensor, y: Tensor, model: nn.Module) -> float:
    return (model(x).argmax(1) == y).float().mean().item()


def compare(scenario: str, seed: int = 0) -> unlearn.Comparison:
    torch.manual_seed(seed)
    digits = load_digits()
    order = torch.randperm(len(digits.target))
    x = torch.tensor(digits.images / 16, dtype=torch.float32)[order, None]
    y = torch.tensor(digits.target)[order]
    trained = torch.arange(len(y)) < N_TRAINED

    # The audit's unseen examples are chosen, and mislabelled, just as the forgotten ones are.
    if scenario == "class":
        chosen = y == FORGOTTEN_DIGIT
    else:
        chosen = (torch.arange(len(y)) - N_TRAINED + 0.5).abs() < N_MISLABELLED
        y[chosen] = (y[chosen] + torch.randint(1, 10, (2 * N_MISLABELLED,))) % 10
    forget, retain, unseen, test = (
        TensorDataset(x[rows], y[rows])
        for rows in (trained & chosen, trained & ~chosen, ~trained & chosen, ~trained & ~chosen)
    )

    adapter = unlearn.classification()
    recipe = unlearn.Recipe(epochs=30, batch_size=64, lr=3e-3, init=cnn)
    original = unlearn.train(
        forget + retain, adapter=adapter, recipe=recipe, seed=seed, checkpoint_at=0.8
    )
    return unlearn.compare(
        original.model,
        forget=forget,
        retain=retain,
        unseen=unseen,
        adapter=adapter,
        recipe=replace(recipe, checkpoint=original.checkpoint),
        methods=[*unlearn.METHODS, unlearn.Regrow(budget=0.3), unlearn.Retrain(budget=0.3)],
        metrics={
            f"{name} acc": partial(accuracy, *examples.tensors)
            for name, examples in (("Forget", forget), ("Retain", retain), ("Test", test))
        },
        draws=1,
        seed=seed + 1,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", choices=["class", "mislabelled"])
    parser.add_argument("--seed", type=int, default=0)
    print(compare(**vars(parser.parse_args())))
