"""The two ends between which every method lies, and the simplest methods."""

import copy
from dataclasses import dataclass, replace

from torch import nn

from unlearn import state
from unlearn.batches import Batch
from unlearn.fresh import fresh_model
from unlearn.job import Job, Request
from unlearn.method import Method, Update
from unlearn.settings import Positive, Share
from unlearn.trainer import Epoch, Phase
from unlearn.training import follow_recipe, train


@dataclass(frozen=True)
class Original(Method):
    """Do nothing: the control that shows what a score is worth."""

    changes_weights = False

    def produce(self, request: Request) -> tuple[nn.Module, list[Epoch]]:
        return copy.deepcopy(request.model), []


@dataclass(frozen=True)
class Retrain(Method):
    """Fresh weights and the same recipe, on the retain set only.

    Attributes:
        budget: The share of the recipe's epochs, into which its schedule and curriculum are
            compressed. The recipe's own ``fit`` cannot be shortened, so only a budget of 1 uses it.
    """

    budget: Share = 1.0

    def produce(self, request: Request) -> tuple[nn.Module, list[Epoch]]:
        model, recipe = request.model, request.recipe
        result = train(
            request.retain,
            adapter=request.adapter,
            recipe=replace(
                recipe,
                epochs=recipe.epochs * self.budget,
                init=lambda seed: fresh_model(model, recipe, seed),
                fit=recipe.fit if self.budget == 1 else None,
            ),
            seed=request.seed,
            device=state.device_of(model),
            progress=request.progress,
        )
        return result.model, result.history


@dataclass(frozen=True)
class FineTune(Update):
    """Descend Lr."""

    epochs: Positive = 4

    def apply(self, job: Job) -> None:
        job.loop(job.recipe.scale(self.epochs), job.fine_tuning())


@dataclass(frozen=True)
class NegGrad(Update):
    """Ascend Lu. Nothing protects the retain set."""

    epochs: Positive = 7

    def apply(self, job: Job) -> None:
        ascend = Phase(job.forget, lambda batch: job.ascend(job.on_forget(batch).loss))
        job.loop(job.recipe.scale(self.epochs), ascend)


@dataclass(frozen=True)
class NegGradPlus(Update):
    """Descend ``beta`` Lr − (1 − ``beta``) Lu, for ``epochs`` of the forget set."""

    label = "NegGrad+"

    epochs: Positive = 5
    beta: Share = 0.95

    def apply(self, job: Job) -> None:
        def update(batch: Batch) -> None:
            kept, gone = job.on_retain(), job.on_forget(batch)
            job.descend(self.beta * kept.loss - (1 - self.beta) * gone.loss)

        job.loop(job.recipe.scale(self.epochs), Phase(job.forget, update))


@dataclass(frozen=True)
class Rewind(Update):
    """Go back to the recipe's checkpoint, optimiser and all, and finish on the retain set."""

    needs = ("checkpoint",)

    def apply(self, job: Job) -> None:
        follow_recipe(job, job.request.retain, start=job.recipe.checkpoint)
