"""Reset where the forget set is stored, and grow it back from the retain set."""

from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from unlearn import batches, state
from unlearn.batches import Dataset, Indices
from unlearn.job import Job
from unlearn.method import Update
from unlearn.parts import repeats, summed_loss
from unlearn.recipe import Recipe
from unlearn.settings import Positive, Share, ShareOrZero

LOOKUPS = (nn.Embedding, nn.EmbeddingBag)
PROBE_EXAMPLES = 4
KEYED_SHARE = 0.05  # A tensor is keyed if one example's gradient reaches at most this much of it.
SEARCH_SHARE = 0.25  # Of the budget, the most that a pass over the forget set may take.
SEARCH_BLEND = 0.9  # How far toward the untrained weights the search is made.
KEYED_RATE = 3  # What was reset has further to go than the rest.
WARMUP_SHARE = 0.2
GAP_EXAMPLES = 128
SETUP_SHARE = 0.1  # Of the budget, held back for copying models and measuring the gap.


@dataclass(frozen=True)
class Regrow(Update):
    """Send the weights that hold the forget set back to untrained ones, then repair on the rest.

    Single examples are remembered most in *keyed* tensors, such as embedding tables, of which an
    example uses only a small part. Regrow finds them by their gradients and resets the parts that
    the forget set uses. The other, dense tensors go part of the way back. It never ascends, and
    never learns from θ0, which would carry the forget set back in.

    Attributes:
        budget: The work that it may do, as a share of ``recipe.epochs`` over the retain set.
        rate: The repair rises to this multiple of training's mean rate, and falls linearly to zero.
        shrink: The furthest that dense weights go back. It is scaled by their share of all the
            weights, since keyed tensors draw the memory to themselves, and by how much the model
            overfits, where the recipe has a validation set to show that.
    """

    budget: Share = 0.1
    rate: Positive = 2.0
    shrink: ShareOrZero = 0.8

    def apply(self, job: Job) -> None:
        allowed = (1 - SETUP_SHARE) * self.budget * job.recipe.epochs * len(job.retain)
        search = _Search(job, SEARCH_SHARE * allowed)
        keyed = _reset(job, search, self.shrink * _overfitting(job))
        _speed_up(job.optimizer, keyed)
        peak = self.rate * _mean_rate(job.recipe)
        job.loop(
            max(allowed - search.spent, 0) / len(job.retain),
            job.fine_tuning(),
            rate=lambda done: peak * min(done / WARMUP_SHARE, (1 - done) / (1 - WARMUP_SHARE)),
        )


def _reset(job: Job, search: "_Search", shrink: float) -> set[nn.Parameter]:
    """Reset what the forget set uses of the keyed tensors, and return those. Shrink the rest."""
    untrained = state.tensors(job.untrained)
    fresh = [untrained[n].detach() for n, w in job.model.named_parameters() if w.requires_grad]
    weights = [weight.detach() for weight in job.weights]
    trained = [weight.clone() for weight in weights]

    # Search near the untrained weights. At θ0, dead units pass for keyed ones, and examples
    # that are fitted exactly have no gradient. At the untrained, a zeroed layer may block all.
    torch._foreach_lerp_(weights, fresh, SEARCH_BLEND)
    used = search.used_parts()

    sizes = [weight.numel() for weight in weights]
    dense_share = 1 - sum(sizes[index] for index in used) / sum(sizes)
    for index, (weight, old, new) in enumerate(zip(weights, trained, fresh, strict=True)):
        if index in used:
            weight.copy_(new.where(used[index], old))
        else:
            weight.copy_(old.lerp(new, shrink * dense_share))
    return {job.weights[index] for index in used}


def _mean_rate(recipe: Recipe) -> float:
    """As a multiple of ``lr``. An annealed training bears a peak that a constant one would not."""
    if recipe.schedule is None:
        return 1.0
    return fmean(recipe.schedule((step + 0.5) / 20, []) for step in range(20))


def _speed_up(optimizer: Optimizer, keyed: set[nn.Parameter]) -> None:
    """Move the keyed tensors into groups of their own, with a higher rate."""
    for group in list(optimizer.param_groups):
        if moved := [weight for weight in group["params"] if weight in keyed]:
            group["params"] = [weight for weight in group["params"] if weight not in keyed]
            optimizer.param_groups.append(group | {"params": moved, "lr": KEYED_RATE * group["lr"]})


def _overfitting(job: Job) -> float:
    """The share of the validation loss that training examples are spared; 1 if that is unknown.

    A model with no such gap has memorised little, and shrinking it would only cost quality.
    """
    if job.recipe.validation is None:
        return 1.0

    def mean_loss(dataset: Dataset) -> float:
        parts = batches.sample(len(dataset), GAP_EXAMPLES, job.recipe.batch_size, job.rng)
        return job.losses(dataset, parts, seed=job.seed).mean().item()

    seen, unseen = mean_loss(job.retain), mean_loss(job.recipe.validation)
    # A share means nothing for a loss that can be negative.
    return max(1 - seen / unseen, 0.0) if seen >= 0 and unseen > 0 else 1.0


class _Search:
    """Finds which weights the forget set's gradient reaches, and counts the examples it takes."""

    def __init__(self, job: Job, longest_pass: float) -> None:
        self.job = job
        self.longest_pass = longest_pass
        self.spent = 0

    def used_parts(self) -> dict[int, Tensor]:
        """For each keyed tensor, by its index, a mask that covers all that the forget set uses."""
        job = self.job
        probes = job.rng.permutation(len(job.forget))[:PROBE_EXAMPLES]
        alone = [self._reached([probe]) for probe in batches.split(probes, 1)]
        # A lookup table that only some examples use can be missed by every probe.
        tables = {m.weight for m in job.model.modules() if isinstance(m, LOOKUPS)}
        used = {}
        for index, masks in enumerate(map(torch.stack, zip(*alone, strict=True))):
            reach = masks.count_nonzero() / masks.numel()
            if reach <= KEYED_SHARE and (reach > 0 or job.weights[index] in tables):
                used[index] = masks.any(0)
        if not used:
            return used

        # Where a second draw of the same examples reaches other weights, training reached more
        # than any one pass will show. Then, as when a pass costs too much, the whole tensor goes.
        again = self._reached([probes])
        steady = [index for index in used if torch.equal(used[index], again[index])]
        found = {index: torch.ones_like(mask) for index, mask in used.items()}
        if steady and len(job.forget) <= self.longest_pass:
            everything = batches.in_order(len(job.forget), job.recipe.batch_size)
            reached = self._reached(everything)
            found |= {index: reached[index] for index in steady}
        return found

    def _reached(self, parts: list[Indices]) -> list[Tensor]:
        job = self.job
        reached = [torch.zeros_like(weight, dtype=torch.bool) for weight in job.weights]
        with state.differentiating(job.model):
            for part in parts:
                gradient = job.gradient(summed_loss(job, job.forget, part))
                for mask, values in zip(reached, gradient, strict=True):
                    mask |= values.bool()
                self.spent += len(part) * repeats(job, job.forget, part)
        return reached
