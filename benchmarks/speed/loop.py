"""What unlearn's loop costs: FineTune against a hand-written loop on the same model."""

import copy
from dataclasses import replace
from functools import partial
from operator import attrgetter

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import TensorDataset

import unlearn
from benchmarks.speed.harness import timed

EXAMPLES, BATCH_SIZE, EPOCHS, LR = 6400, 64, 4, 1e-3
REPEATS = 7


def by_hand(model, x, y):
    model = copy.deepcopy(model)
    optimizer = torch.optim.Adam(model.parameters(), LR, fused=True)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(x)).split(BATCH_SIZE):
            optimizer.zero_grad()
            F.cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()


def by_library(model, x, y, seconds):
    data, recipe = TensorDataset(x, y), unlearn.Recipe(30, BATCH_SIZE, LR)
    arguments = {"forget": data, "retain": data, "adapter": unlearn.classification()}
    seconds.append(unlearn.FineTune(EPOCHS).run(model, recipe=recipe, **arguments).seconds)


def finetune(inputs):
    x, y = torch.randn(EXAMPLES, 64), torch.randint(10, (EXAMPLES,))
    size = EPOCHS * EXAMPLES, "examples"
    for width in (64, 1024):
        layers = nn.Linear(64, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        model, seconds = nn.Sequential(*layers, nn.Linear(width, 10)), []
        works = partial(by_hand, model, x, y), partial(by_library, model, x, y, seconds)
        name = f"FineTune, an MLP {width} wide"
        # In turns, so that a drift in the machine's speed meets both.
        figures = [timed(name, work, *size) for work in works * REPEATS]
        hand, whole = (min(figures[i::2], key=attrgetter("seconds")) for i in range(2))
        ratios = min(seconds) / hand.seconds, whole.seconds / hand.seconds
        note = "{:.2f}× the time of a hand-written loop, {:.2f}× with the checks".format(*ratios)
        yield replace(whole, note=note)


CASES = [finetune]
