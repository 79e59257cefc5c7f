import numpy as np
import pytest
import torch
import torch.nn.functional as F

from trajmodels.nn import Attention, Linear, Pairing, feed_forward, linear, rounding


@pytest.fixture(autouse=True)
def native_bfloat16(monkeypatch):
    """Any CPU can compute in bfloat16, if slowly."""
    monkeypatch.setattr(linear, "_HAS_BFLOAT16", True)
    torch.manual_seed(0)


class SelfAttention(Attention):
    def __init__(self):
        super().__init__(64, 2)
        # No softmax feels it, so its gradient is all rounding.
        self.key.bias.requires_grad_(False)

    def forward(self, tokens):
        return self.attend(tokens, tokens)

    def attend(self, queries, keys):
        offsets = (np.array([0, 7, 60, len(tokens)]) for tokens in (queries, keys))
        return super().forward(queries, keys, Pairing.of(*offsets))


class CrossAttention(SelfAttention):
    def forward(self, tokens):
        return self.attend(tokens, tokens[-99:])


def output_and_gradients(layer, tokens):
    tokens = tokens.clone().requires_grad_()
    output = layer(tokens)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    inputs = [tokens, *(weight for weight in layer.parameters() if weight.requires_grad)]
    return output, *torch.autograd.grad((output * weights).sum(), inputs)


@pytest.mark.parametrize("rows", [640, 641, 1001])
@pytest.mark.parametrize(
    "build",
    [lambda: Linear(64, 96), lambda: feed_forward(64, 96, 64), SelfAttention, CrossAttention],
)
def test_training_rounds_but_agrees_with_float32(build, rows):
    layer, tokens = build(), torch.randn(rows, 64)
    rough = output_and_gradients(layer.train(), tokens)
    exact = output_and_gradients(layer.eval(), tokens)
    assert not torch.equal(rough[0], exact[0])
    for found, expected in zip(rough, exact, strict=True):
        assert (found.dtype, found.shape) == (torch.float32, expected.shape)
        # A ReLU that rounding flips costs more than the rounding itself.
        assert (found - expected).norm() <= 0.06 * expected.norm()


def test_a_head_that_predicts_is_exact_in_training():
    head, tokens = feed_forward(64, 96, 2), torch.randn(1000, 64)
    assert torch.equal(head.train()(tokens), head.eval()(tokens))


def test_eval_mode_is_exact():
    layer, tokens = Linear(64, 64).eval(), torch.randn(1000, 64)
    assert torch.equal(layer(tokens), F.linear(tokens, layer.weight, layer.bias))


@pytest.mark.parametrize("rows", [1, 1000])
def test_rounding_on_request_holds_for_any_batch_and_ends_with_its_block(rows):
    layer, tokens = Linear(64, 64).eval(), torch.randn(rows, 64)
    with rounding():
        rough = layer(tokens)
    assert torch.equal(rough, rough.bfloat16().float())
    assert not torch.equal(rough, layer(tokens))


def test_few_lengths_are_used_and_little_is_wasted():
    lengths = {rows: len(linear.rounded(torch.zeros(rows, 1))) for rows in range(2049, 4097, 7)}
    assert len(set(lengths.values())) == 8
    assert all(rows <= padded <= 1.125 * rows for rows, padded in lengths.items())
