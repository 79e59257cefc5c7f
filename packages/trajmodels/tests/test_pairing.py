"""Both kernels of attention, against its formula in float64, one row at a time."""

import numpy as np
import pytest
import torch

from trajdata import ragged
from trajmodels.nn import Pairing, attention_kernel, unpadded
from trajmodels.nn.padded import Padding

either_kernel = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


def by_formula(inputs, n_queries, n_keys):
    rows = zip(*map(torch.split, inputs, (n_queries, n_keys, n_keys)), strict=True)
    mixed = []
    for query, key, value in rows:
        scores = torch.einsum("qhw,khw->hqk", query.double(), key.double()) / query.shape[2] ** 0.5
        mixed.append(torch.einsum("hqk,khw->qhw", scores.softmax(2), value.double()))
    return torch.cat(mixed).to(inputs[0].dtype)


def random_inputs(n_queries, n_keys, heads, width, dtype=torch.float32):
    torch.manual_seed(0)
    return [
        torch.randn(sum(n), heads, width, dtype=dtype, requires_grad=True)
        for n in (n_queries, n_keys, n_keys)
    ]


def attend(inputs, n_queries, n_keys):
    return Pairing.of(ragged.offsets_of(n_queries), ragged.offsets_of(n_keys)).attend(*inputs)


def with_gradients(output, inputs):
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    return output, *torch.autograd.grad(output, inputs, direction.to(output.dtype))


def assert_follows_the_formula(inputs, *lengths):
    found, expected = (with_gradients(f(inputs, *lengths), inputs) for f in (attend, by_formula))
    torch.testing.assert_close(found, expected)


@either_kernel
@pytest.mark.parametrize(("heads", "width"), [(1, 1), (3, 4), (4, 16), (2, 24), (2, 64)])
def test_values_and_gradients_for_rows_on_each_side_of_a_tile(heads, width, dtype):
    n_queries = [1, 3, 260, 15, 16, 17, 8, 9, 33, 1]
    n_keys = [1, 300, 2, 17, 16, 7, 8, 9, 32, 150]
    inputs = random_inputs(n_queries, n_keys, heads, width, dtype)
    assert_follows_the_formula(inputs, n_queries, n_keys)


@pytest.mark.parametrize("seed", range(5))
def test_random_rows_in_any_memory_layout(seed):
    n_queries, n_keys = np.random.default_rng(seed).integers(1, 40, (2, 9)).tolist()
    query, key, value = random_inputs(n_queries, n_keys, 2, 32)
    inputs = query[..., ::2], key[..., 1:17], torch.cat([value, key], dim=2).view(-1, 8, 16)[:, :2]
    assert_follows_the_formula(inputs, n_queries, n_keys)
    summed = (f(inputs, n_queries, n_keys).sum() for f in (attend, by_formula))
    torch.testing.assert_close(*(torch.autograd.grad(total, inputs) for total in summed))


def test_bfloat16_is_rounded_once_and_spare_tokens_give_zeros():
    lengths = [20, 3, 41]
    inputs = [part.bfloat16() for part in random_inputs([70], [75], 2, 16)]
    found = attend(inputs, lengths, lengths)
    expected = by_formula([part[:64] for part in inputs], lengths, lengths)
    expected = torch.cat([expected, expected.new_zeros(6, 2, 16)])
    torch.testing.assert_close(
        with_gradients(found, inputs), with_gradients(expected, inputs), rtol=2**-7, atol=1e-5
    )
    assert (found == expected).float().mean() > 0.99


def test_scores_far_apart_pick_the_best_key():
    query, key = torch.full((1, 1, 16), 100.0), torch.tensor([-300.0, 200, 201])
    value = torch.tensor([1.0, 2, 3])
    inputs = query, *(part[:, None, None].expand(3, 1, 16) for part in (key, value))
    assert attend(inputs, [1], [3]).unique().tolist() == [3]


@pytest.mark.parametrize("threads", [2, 7])
def test_threads_change_nothing(threads, monkeypatch):
    lengths = [90, 1, 20, 3]
    inputs = random_inputs(lengths, lengths, 2, 16)
    alone = with_gradients(attend(inputs, lengths, lengths), inputs)
    monkeypatch.setattr(unpadded, "_LEAST_WORK_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    shared = with_gradients(attend(inputs, lengths, lengths), inputs)
    torch.testing.assert_close(shared, alone, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("part", range(3))
def test_a_nan_shows_in_its_own_row_alone(part, dtype):
    inputs = [torch.ones(6, 1, 16, dtype=dtype) for _ in range(3)]
    inputs[part][2] = torch.nan
    mixed = attend(inputs, [2, 3, 1], [2, 3, 1])
    assert mixed[[0, 1, 5]].isfinite().all()
    assert mixed[2].isnan().all()


def test_one_long_row_does_not_pad_the_others():
    offsets = ragged.offsets_of([5] * 200 + [10_000])
    groups = Padding.of(offsets, offsets, torch.device("cpu")).groups
    assert [queries.shape for queries, _, _ in groups] == [(200, 5), (1, 10_000)]


def test_what_would_reach_outside_the_tensors_is_refused():
    with pytest.raises(ValueError, match="a key in each row"):
        Pairing.of(np.array([0, 2, 3]), np.array([0, 2, 2]))
    with pytest.raises(ValueError, match="doesn't fit"):
        attend(random_inputs([3], [4], 1, 16), [3], [5])


def test_training_compiles_nothing_that_the_first_forward_pass_did_not():
    inputs = random_inputs([3], [4], 1, 16)
    unpadded._compile_backward.cache_clear()
    with torch.no_grad():
        attend(inputs, [3], [4])
    assert unpadded._compile_backward.cache_info().misses == 1
    with_gradients(attend(inputs, [3], [4]), inputs)
    assert len(attention_kernel.backward.signatures) == 1
