"""A fitted bank is finite and decodes its own clips, whatever they hold."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from torchspot import HMMBank, InputError, fit_bank, train_bank
from torchspot.ops.ragged import pad_clips

EMISSIONS = pytest.mark.parametrize("emissions", ["gaussian", "semicontinuous"])
METHODS = pytest.mark.parametrize("method", ["viterbi", "baum-welch"])


def ramps(lengths=(20, 24, 28, 22), noise=0.05):
    """Return clips that rise and fall by turns, and their labels."""
    clips = [(-1) ** n * torch.linspace(1, 2, size)[:, None] for n, size in enumerate(lengths)]
    labels = ["ab"[n % 2] for n in range(len(clips))]
    return [clip + noise * torch.randn(len(clip), 2) for clip in clips], labels


def with_channel(channel):
    clips, labels = ramps()
    return [torch.cat([clip, channel(clip[:, :1])], 1) for clip in clips], labels


def assert_sound(bank, clips, labels):
    assert all(parameter.isfinite().all() for parameter in bank.parameters())
    sums = bank.transitions().exp().sum(-1)
    assert_close(sums, torch.ones_like(sums))
    assert [bank.labels[model] for model in bank.classify(*pad_clips(clips))] == labels


AWKWARD = {
    "constant channel": lambda: with_channel(lambda x: 0 * x + 9.81),
    "doubled channel": lambda: with_channel(lambda x: 2 * x),
    "far channel": lambda: with_channel(lambda x: x + 1e5),
    "one example": lambda: ramps([20, 20]),
    "short clips": lambda: ramps([1, 2, 40, 3]),
    "one frame": lambda: ramps([1]),
}


@EMISSIONS
@METHODS
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_clips(case, method, emissions, device):
    clips, labels = AWKWARD[case]()
    clips = [clip.to(device) for clip in clips]
    bank = fit_bank(clips, labels, emissions=emissions, method=method)
    assert {tensor.device for tensor in bank.state_dict().values()} == {clips[0].device}
    assert_sound(bank, clips, labels)


@EMISSIONS
@pytest.mark.parametrize("counts", [(10, 10), (200, 3)], ids=str)
def test_five_states_on_two_distinct_values(counts, emissions):
    clip = torch.cat([torch.zeros(counts[0], 1), torch.ones(counts[1], 1)])
    assert_sound(fit_bank([clip], ["a"], states=5, emissions=emissions), [clip], ["a"])


@given(st.lists(st.integers(1, 90), min_size=1, max_size=6))
def test_fitted_states_admit_every_clip(lengths):
    clips, labels = ramps(lengths)
    bank = fit_bank(clips, labels)
    padded, lengths = pad_clips(clips)
    assert bank.align(padded, torch.arange(len(clips)) % 2, lengths)[1].isfinite().all()


@METHODS
def test_running_out_of_iterations_is_not_convergence(method):
    clips = [torch.cat([torch.zeros(200, 1), torch.ones(3, 1)])]
    bank = HMMBank(["a"], 5, 1)
    stopped = train_bank(bank, clips, ["a"], method=method, iterations=1)
    assert (stopped.converged, len(stopped.scores)) == (False, 1)
    assert_sound(bank, clips, ["a"])
    finished = train_bank(bank, clips, ["a"], method=method, iterations=50)
    assert finished.converged
    assert 1 < len(finished.scores) < 50


def levels(clips=40):
    """Return clips that hold 0, 3 and 6 for uneven times, and their true states."""
    paths = [torch.arange(3).repeat_interleave(torch.randint(2, 20, (3,))) for _ in range(clips)]
    return [3 * path[:, None] + 0.5 * torch.randn(len(path), 1) for path in paths], paths


@EMISSIONS
@METHODS
def test_no_step_loses_more_than_the_priors_explain(method, emissions):
    clips, _ = levels()
    bank = HMMBank(["a"], 6, 1, emissions, prototypes=8)
    scores = train_bank(bank, clips, ["a"] * 40, method=method, iterations=20).scores
    imagined_moves = 6 * 2.2  # At about one nat each.
    assert np.diff(scores).min() > -imagined_moves / sum(map(len, clips))
    assert scores[-1] > scores[0] + 0.1


@METHODS
def test_training_recovers_the_states_that_made_the_clips(method):
    clips, paths = levels()
    bank = fit_bank(clips, ["a"] * 40, states=3, method=method)
    assert bank.emissions.gaussians.means.flatten().tolist() == pytest.approx([0, 3, 6], abs=0.1)
    stays = 1 - 40 / torch.cat(paths).bincount()
    assert bank.transitions()[0, :, 0].exp().tolist() == pytest.approx(stays.tolist(), abs=0.01)


@EMISSIONS
def test_units_do_not_change_alignments(emissions):
    clips, _ = levels(8)
    paths = []
    for scaled in (clips, [0.001 * clip for clip in clips]):
        bank = fit_bank(scaled, ["a"] * 8, states=3, emissions=emissions, prototypes=8)
        padded, lengths = pad_clips(scaled)
        paths.append(bank.align(padded, torch.zeros(8, dtype=torch.long), lengths)[0])
    assert torch.equal(*paths)


def test_the_seed_alone_decides_and_the_callers_generator_is_untouched():
    data, before = ramps(), torch.get_rng_state()
    banks = [fit_bank(*data, emissions="semicontinuous", seed=seed) for seed in (1, 1, 2)]
    assert torch.equal(torch.get_rng_state(), before)
    assert_close(banks[0].state_dict(), banks[1].state_dict(), rtol=0, atol=0)
    assert not torch.equal(*(bank.emissions.codebook.means for bank in banks[1:]))


def test_a_bad_clip_is_named_with_the_remedy():
    clips, labels = ramps([20, 3])
    with pytest.raises(InputError, match=r"clip 1 has 3 frames.*at least 5. Use fewer states"):
        fit_bank(clips, labels, states=9)
    with pytest.raises(InputError, match="No clip is labelled 'c'"):
        train_bank(HMMBank(["a", "b", "c"], 2, 2), clips, labels)
    clips[1][0, 0] = torch.nan
    with pytest.raises(InputError, match="clip 1 holds NaN"):
        fit_bank(clips, labels)


def test_clips_may_be_arrays_but_labels_no_tensors():
    ramp = torch.linspace(0, 1, 12)[:, None]
    bank = fit_bank([ramp.numpy(), -ramp.numpy()], ["up", "down"])
    assert bank.labels[bank.classify(-ramp[None])] == "down"
    with pytest.raises(InputError, match="as text"):
        fit_bank([ramp, -ramp], torch.tensor([0, 1]))


def test_clips_without_an_axis_of_features_are_told_so():
    with pytest.raises(InputError, match=r"A clip is \(time, features\), not \(18,\)"):
        fit_bank([torch.randn(18), torch.randn(20)], ["up", "down"])


@METHODS
def test_a_codebook_of_few_frames_tells_a_ramp_from_its_reverse(method):
    ramp, far = torch.linspace(0, 1, 16)[:, None], torch.full((16, 1), 2.5)
    clips = [shape + 0.05 * torch.randn(16, 3) for shape in (ramp, 1 - ramp, far) * 2]
    bank = fit_bank(clips, [*"abcabc"], emissions="semicontinuous", method=method)
    assert bank(clips).softmax(1)[range(6), [0, 1, 2] * 2].min() > 0.99
