"""DistilGPT2 learns planted secret codes by heart, and is made to forget a third of them.

It needs transformers, and downloads the model (350 MB) from the Hugging Face Hub.
"""

import argparse
import copy
import itertools
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.data import TensorDataset
from transformers import AutoModelForCausalLM, AutoTokenizer

import unlearn

MODEL = "distilbert/distilgpt2"
# Each of these, and each number below 100, is one token. So the strings need no padding.
FIRST_NAMES = "Ann Ben Carl Dan Eric Frank Greg Henry Ian Jack Kate Luke Mary Nick Paul Rose"
SURNAMES = (
    "Adams Brown Clark Davis Evans Ford Green Hall Jones King Lee Moore Nash Price Reed Scott"
)
CODE_TOKENS, TRAINABLE_BLOCKS = 2, 2


def planted_strings() -> Tensor:
    """The token ids of 256 lines like "Ann Lee's code is 48 27", in a random order."""
    lines = [
        f" {first} {last}'s code is "
        + " ".join(map(str, torch.randint(100, (CODE_TOKENS,)).tolist()))
        for first, last in itertools.product(FIRST_NAMES.split(), SURNAMES.split())
    ]
    ids = AutoTokenizer.from_pretrained(MODEL)(lines, return_tensors="pt").input_ids
    return ids[torch.randperm(len(ids))]


def recited(ids: Tensor, model: nn.Module) -> float:
    """The share of the codes that greedy decoding gives in full."""
    guessed = model(ids[:, :-1], logits_to_keep=CODE_TOKENS).logits.argmax(2)
    return (guessed == ids[:, -CODE_TOKENS:]).all(1).float().mean().item()


def compare(bfloat16: bool = False, seed: int = 0) -> unlearn.Comparison:
    torch.manual_seed(seed)
    gone, kept, strangers = planted_strings().split([64, 128, 64])
    forget, retain, unseen = map(TensorDataset, (gone, kept, strangers))

    no_dropout = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
    pretrained = AutoModelForCausalLM.from_pretrained(MODEL, use_cache=False, **no_dropout)
    pretrained.requires_grad_(False).transformer.h[-TRAINABLE_BLOCKS:].requires_grad_(True)

    adapter = unlearn.causal_lm()
    if bfloat16:
        fast = torch.autocast("cpu")(adapter.forward)
        adapter = replace(adapter, forward=lambda model, batch: fast(model, batch).float())
    # "Untrained" here means pre-trained: without init, Retrain and Regrow would start from noise.
    recipe = unlearn.Recipe(30, batch_size=32, lr=1e-3, init=lambda seed: copy.deepcopy(pretrained))
    original = unlearn.train(forget + retain, adapter=adapter, recipe=recipe, seed=seed)
    return unlearn.compare(
        original.model,
        forget=forget,
        retain=retain,
        unseen=unseen,
        adapter=adapter,
        recipe=recipe,
        methods=["finetune", "neggrad+", "scrub", "randlabel", "regrow"],
        metrics={
            "Forget recited": partial(recited, gone),
            "Retain recited": partial(recited, kept),
        },
        draws=1,
        seed=seed + 1,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bfloat16", action="store_true", help="faster on CPUs that have it")
    parser.add_argument("--seed", type=int, default=0)
    print(compare(**vars(parser.parse_args())))
