"""Matrix factorisation on generated ratings: forget 40 of 360 users."""

import argparse
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.data import TensorDataset

import unlearn

N_USERS, N_ITEMS, RATINGS_EACH, TRAINED_EACH = 400, 200, 60, 40
TASTES, WIDTH, NOISE = 3, 4, 0.4


class Factorisation(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.users = nn.Embedding(N_USERS, WIDTH, sparse=True)
        self.items = nn.Embedding(N_ITEMS, WIDTH, sparse=True)
        self.mean = nn.Parameter(torch.tensor(3.0))
        for table in (self.users, self.items):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, user: Tensor, item: Tensor) -> Tensor:
        return self.mean + (self.users(user) * self.items(item)).sum(1)


def ratings() -> tuple[Tensor, Tensor, Tensor]:
    """Users, items and ratings, with a row for each user: a few hidden tastes, and noise."""
    user = torch.arange(N_USERS)[:, None].expand(-1, RATINGS_EACH)
    item = torch.rand(N_USERS, N_ITEMS).argsort()[:, :RATINGS_EACH]
    liking = torch.randn(N_USERS, TASTES) @ torch.randn(TASTES, N_ITEMS) / TASTES**0.5
    return user, item, 3.5 + liking[user, item] + NOISE * torch.randn(user.shape)


def rmse(user: Tensor, item: Tensor, rating: Tensor, model: nn.Module) -> float:
    return (model(user, item) - rating).square().mean().sqrt().item()


def compare(seed: int = 0) -> unlearn.Comparison:
    torch.manual_seed(seed)
    table = ratings()

    def part(users: slice, columns: slice) -> TensorDataset:
        return TensorDataset(*(values[users, columns].flatten() for values in table))

    # The unseen set is as many users again, whom no model met. So the audit asks whether a model
    # shows that someone was a user, and not only which of their ratings it saw.
    gone, strangers, kept = slice(40), slice(40, 80), slice(80, None)
    early, late = slice(TRAINED_EACH), slice(TRAINED_EACH, None)
    forget, retain, unseen = (part(users, early) for users in (gone, kept, strangers))

    adapter = unlearn.regression()
    recipe = unlearn.Recipe(epochs=30, batch_size=256, lr=0.01, init=lambda seed: Factorisation())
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
        methods=list(unlearn.METHODS),
        metrics={"Test RMSE": partial(rmse, *part(kept, late).tensors)},
        forget_users=forget.tensors[0],
        unseen_users=unseen.tensors[0],
        draws=1,
        seed=seed + 1,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    print(compare(**vars(parser.parse_args())))
