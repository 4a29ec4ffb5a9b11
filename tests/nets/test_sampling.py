import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from edge.nets.sampling import lowerings
from edge.nets.sampling.lowerings import LOWERINGS, Taps, gather_free, grid_sample
from edge.nets.sampling.sampler import GRID, OFFSET_BOUND, PREDICTOR_WIDTH, OffsetBranch, Sampler
from tests.support import tiny_shape

scales = st.sampled_from([(9, 1, False), (9, 1, True), (5, 3, False), (9, 4, True)])
sides = st.integers(8, 19)


def random_case(count, spacing, whole, height, width, seed):
    torch.manual_seed(seed)
    offsets = (torch.randn(1, 2 * count, height, width) * 2).clamp(-OFFSET_BOUND, OFFSET_BOUND)
    gates, values = torch.rand(1, 9, height, width), torch.randn(1, 4, height, width)
    return (
        OffsetBranch(count, spacing, whole=whole),
        offsets.round() if whole else offsets,
        gates,
        values,
    )


@given(scales, sides, sides, st.integers(0, 999))
def test_the_lowerings_agree(kind, height, width, seed):
    scale, offsets, gates, values = random_case(*kind, height, width, seed)
    taps = scale.taps(offsets, gates)
    first, *others = (lowering(values, taps) for lowering in LOWERINGS.values())
    for other in others:
        torch.testing.assert_close(other, first, atol=1e-4, rtol=0)


@pytest.mark.parametrize("cache", ["CACHED_FLOATS", "NEAR_FLOATS"])
def test_row_gather_is_the_same_in_strips_and_by_taps(cache, monkeypatch):
    scale, offsets, gates, values = random_case(9, 1, False, 10, 10, 0)
    taps = scale.taps(offsets, gates)
    monkeypatch.setattr(lowerings, cache, 2 * 4 * values.numel())
    torch.testing.assert_close(lowerings.row_gather(values, taps), grid_sample(values, taps))


@pytest.mark.parametrize(("count", "spacing"), [(9, 1), (5, 3)])
def test_samples_are_bilinear_reflected_and_faded_outside(count, spacing):
    height, width = 8, 11
    scale, offsets, gates, values = random_case(count, spacing, False, height, width, 0)

    def reflect(at, length):
        outside = max(-at, at - (length - 1), 0)
        return (-at if at < 0 else at - 2 * outside), outside

    wanted = torch.zeros_like(values)
    for row, column, k in itertools.product(range(height), range(width), range(count)):
        dx, dy = (float(offsets[0, axis * count + k, row, column]) for axis in (0, 1))
        x, out_x = reflect(column + GRID[k][0] * spacing + dx, width)
        y, out_y = reflect(row + GRID[k][1] * spacing + dy, height)
        gate = gates[0, k, row, column] / (1 + out_x + out_y)
        for j, i in itertools.product({math.floor(y), math.ceil(y)}, {math.floor(x), math.ceil(x)}):
            share = (1 - abs(x - i)) * (1 - abs(y - j))
            wanted[0, :, row, column] += gate * share * values[0, :, j, i]
    got = grid_sample(values, scale.taps(offsets, gates))
    torch.testing.assert_close(got, wanted, atol=1e-4, rtol=0)


def test_a_new_sampler_is_a_plain_convolution():
    values, cues = torch.randn(1, 4, 9, 12), torch.randn(1, PREDICTOR_WIDTH, 9, 12)
    got = Sampler(8, tiny_shape()).sample(values, cues)[..., 1:-1, 1:-1]
    torch.testing.assert_close(got, F.avg_pool2d(values, 3, 1) * 9 / 2, atol=1e-4, rtol=0)


def test_whole_offsets_are_rounded_in_training_and_still_learn():
    torch.manual_seed(0)
    scale, cues = OffsetBranch(9, 1, whole=True), torch.randn(1, PREDICTOR_WIDTH, 9, 9)
    scale.head.weight.data.normal_(0, 0.1)
    values, gates = torch.randn(1, 4, 9, 9), torch.rand(1, 9, 9, 9)
    trained = scale(values, cues, gates)
    trained.square().sum().backward()
    assert scale.head.weight.grad.abs().sum() > 0
    with torch.no_grad():
        torch.testing.assert_close(trained, scale(values, cues, gates), atol=1e-4, rtol=0)


def test_gather_free_survives_fp16_far_from_the_origin():
    scale, offsets, gates, values = random_case(9, 1, False, 8, 2000, 0)
    taps = scale.taps(offsets, gates)
    halved = Taps(*(part.half().float() for part in taps[:3]), *taps[3:])
    assert (gather_free(values, halved) - gather_free(values, taps)).abs().max() < 0.02


def test_sampling_stays_fp32_under_mixed_precision():
    sampler, seen = Sampler(8, tiny_shape()), []
    sampler.scales[0].lowering = lambda values, taps: seen.append(taps) or grid_sample(values, taps)
    with torch.autocast("cpu", torch.bfloat16):
        sampler(torch.randn(1, 8, 9, 9))
    assert {part.dtype for part in seen[0][:3]} == {torch.float32}
