import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Bernoulli, kl_divergence

from trajdata import ragged
from trajmodels.nn import (
    Attention,
    Dropout,
    EncoderLayer,
    Packing,
    Pairing,
    bernoulli_js,
    bernoulli_kl,
    feed_forward,
    sinusoids,
)


def copy_attention(ours, theirs):
    parts = ours.query, ours.key, ours.value
    theirs.in_proj_weight.data = torch.cat([part.weight.data for part in parts])
    theirs.in_proj_bias.data = torch.cat([part.bias.data for part in parts])
    theirs.out_proj.load_state_dict(ours.out.state_dict())


def scrambled(module):
    for weight in module.double().parameters():
        nn.init.normal_(weight, std=0.3)
    return module


def assert_same_values_and_gradients(ours, theirs, inputs):
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, direction), torch.autograd.grad(theirs, inputs, direction)
    )


@pytest.mark.parametrize("seed", range(3))
def test_cross_attention_equals_torchs_row_by_row(seed):
    torch.manual_seed(seed)
    n_queries, n_keys = np.random.default_rng(seed).integers(1, 40, (2, 12))
    queries, keys = (
        torch.randn(n.sum(), 8, dtype=torch.double, requires_grad=True) for n in (n_queries, n_keys)
    )
    ours, theirs = scrambled(Attention(8, 2)), nn.MultiheadAttention(8, 2).double()
    copy_attention(ours, theirs)
    pairing = Pairing.of(ragged.offsets_of(n_queries), ragged.offsets_of(n_keys))
    rows = zip(queries.split(n_queries.tolist()), keys.split(n_keys.tolist()), strict=True)
    expected = torch.cat([theirs(q, k, k)[0] for q, k in rows])
    assert_same_values_and_gradients(ours(queries, keys, pairing), expected, (queries, keys))


def test_encoder_layer_equals_torchs_on_a_padded_batch():
    torch.manual_seed(0)
    lengths = [1, 30, 7, 8, 2, 9]
    tokens = torch.randn(sum(lengths), 8, dtype=torch.double, requires_grad=True)
    ours = scrambled(EncoderLayer(8, 2, 16, 0.0))
    theirs = nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True).double()
    copy_attention(ours.attention, theirs.self_attn)
    theirs.linear1, theirs.linear2 = ours.feed_forward[0], ours.feed_forward[-1]
    theirs.norm1, theirs.norm2 = ours.attention_norm, ours.output_norm
    filled = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    padded = nn.utils.rnn.pad_sequence(tokens.split(lengths), batch_first=True)
    expected = theirs(padded, src_key_padding_mask=~filled)[filled]
    packed = ours(tokens, Pairing.of(ragged.offsets_of(lengths)))
    assert_same_values_and_gradients(packed, expected, tokens)


def test_packing_reduces_each_row():
    packing = Packing.of(np.array([0, 2, 2, 3]))
    values = torch.tensor([1.0, 3.0, 5.0])
    assert packing.sum(values).tolist() == [4, 0, 5]
    assert packing.mean(values).tolist() == [2, 0, 5]
    scores = torch.tensor([1000.0, 1000.0, -1000.0])
    assert packing.softmax(scores).tolist() == [0.5, 0.5, 1]
    assert packing.pool(values[:, None], scores).tolist() == [[2], [0], [5]]


@pytest.mark.parametrize("size", [50_000, 3_000_000])
def test_dropout_drops_its_share_anew_each_time_and_keeps_the_mean(size):
    torch.manual_seed(0)
    dropout, ones = Dropout(0.2), torch.ones(size)
    first, second = dropout(ones), dropout(ones)
    assert (first == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.04, abs=0.005)
    torch.manual_seed(0)
    assert torch.equal(dropout(ones), first)
    assert torch.equal(dropout.eval()(ones), ones)


def test_sinusoids_have_the_transformers_values():
    expected = [[np.sin(3), np.cos(3), np.sin(0.03), np.cos(0.03)], [0, 1, 0, 1]]
    np.testing.assert_allclose(sinusoids(torch.tensor([3, 0]), 4), expected, atol=1e-6)


def test_bernoulli_divergences_equal_torchs():
    torch.manual_seed(0)
    student, teacher = 3 * torch.randn(2, 50, dtype=torch.double)
    q, p = Bernoulli(logits=student), Bernoulli(logits=teacher)
    middle = Bernoulli((p.probs + q.probs) / 2)
    torch.testing.assert_close(bernoulli_kl(student, teacher), kl_divergence(p, q))
    js = (kl_divergence(p, middle) + kl_divergence(q, middle)) / 2
    torch.testing.assert_close(bernoulli_js(student, teacher), js)
    opposite = bernoulli_js(torch.tensor(1e4), torch.tensor(-1e4))
    assert opposite == pytest.approx(np.log(2))


def test_feed_forward_with_dropout_equals_its_layers_in_turn():
    ours = scrambled(feed_forward(4, 32, 3, dropout=0.5))
    values = torch.randn(20, 4, dtype=torch.double, requires_grad=True)
    outputs = []
    for module in (ours, nn.Sequential(*ours)):
        torch.manual_seed(0)
        outputs.append(module(values))
    assert not torch.allclose(outputs[0], ours.eval()(values))
    assert_same_values_and_gradients(*outputs, (values, *ours.parameters()))
