import pytest
import torch

from edge.core.errors import UsageError
from edge.nets.network import to_signal
from edge.nets.sampling import penalties
from edge.training import losses
from edge.training.schedule import LossWeights, Schedule
from tests.support import coffee_signal, lively_net, tiny_shape

TARGET = coffee_signal()
PICTURE_TERMS = [term for term in losses.TERMS.values() if term is not losses.cross_entropy]


def stripes(period):
    return 0.1 * (torch.arange(64) * 2 * torch.pi / period).sin()


@pytest.mark.parametrize("term", PICTURE_TERMS)
def test_a_term_is_least_at_the_target_and_has_a_finite_slope_there(term):
    output = TARGET.clone().requires_grad_()
    least = term(output, TARGET)
    least.backward()
    assert output.grad.isfinite().all()
    assert least < term(TARGET + stripes(4), TARGET) < term(TARGET + 3 * stripes(4), TARGET)


def test_cross_entropy_reads_a_map_as_sixteenths_of_a_logit():
    evidence, yes = to_signal(torch.tensor([128 + 32.0])), to_signal(torch.tensor([255.0]))
    assert losses.cross_entropy(evidence, yes) == pytest.approx(-torch.tensor(2.0).sigmoid().log())


def test_the_spectrum_sees_only_fine_stripes():
    fine, broad = (losses.spectrum(TARGET + stripes(period), TARGET) for period in (4, 16))
    assert fine > 100 * broad


def test_gradient_direction_ignores_contrast_and_flat_targets():
    assert losses.gradient_direction(2 * TARGET, TARGET) == pytest.approx(0, abs=1e-5)
    assert losses.gradient_direction(-TARGET, TARGET) == pytest.approx(2, abs=0.02)
    assert losses.gradient_direction(TARGET, torch.zeros_like(TARGET)) == 0


def test_diversity_dislikes_offsets_stuck_at_zero_or_at_their_bound():
    varied = torch.randn(2, 18, 8, 8, generator=torch.manual_seed(0))
    for stuck in (0.01 * varied, varied + 9):
        assert penalties.offset_diversity(stuck) > 10 * penalties.offset_diversity(varied)


def test_gates_are_drawn_toward_their_resting_value():
    def loss(gate):
        return penalties.gate_sparsity(torch.full((1, 9, 4, 4), gate).logit())

    assert [loss(0.1), loss(0.3), loss(0.9)] == pytest.approx([0.2, 0, 0.6], abs=1e-6)


@pytest.mark.parametrize("term", list(LossWeights.__struct_fields__))
def test_each_weight_in_a_recipe_changes_the_gradient(term):
    def gradient(weights):
        net = lively_net(tiny_shape(sampling="two-scale"))
        objective = losses.Objective(net, Schedule(steps=1, loss=LossWeights(**weights)))
        with objective.penalties.watching(net):
            objective(TARGET + stripes(4), TARGET).backward()
        return net.stem.weight.grad

    assert not torch.allclose(gradient({term: 5}), gradient({}))


def test_a_loss_must_compare_pixels():
    with pytest.raises(UsageError, match="log_mse or charbonnier"):
        LossWeights.checked({"log_mse": 0, "spectrum": 1}, "recipe")
