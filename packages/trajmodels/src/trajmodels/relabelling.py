"""Wrong targets for the models that choose among candidates."""

import numpy as np
from torch import Tensor

from trajmodels.nn import Packing


def other_candidate(is_label: Tensor, by_point: Packing, rng: np.random.Generator) -> Tensor:
    """A mask of one candidate a point, drawn evenly from those that are not its label.

    A point with no other candidate keeps its label.
    """
    ranks = is_label.new_tensor(rng.permutation(len(is_label))) - len(is_label) * is_label
    return ranks == by_point.spread(by_point.max(ranks))
