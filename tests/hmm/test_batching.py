"""Values and gradients do not depend on padding, neighbours or chunks."""

import math

import pytest
import torch
from torch.testing import assert_close

from tests.hmm.banks import KINDS, random_bank
from torchspot import HMMBank, InputError, fit_bank

LENGTHS, TARGETS = torch.tensor([3, 7]), [["a"], ["b", "a"]]


def ragged(device="cpu", dtype=torch.float32):
    batch = torch.randn(2, 7, 2, device=device, dtype=dtype)
    batch[0, 3:] = torch.nan
    return batch.requires_grad_()


def gradients(value, bank, batch):
    learnt = [parameter for parameter in bank.parameters() if parameter.requires_grad]
    return torch.autograd.grad(value.sum(), [batch, *learnt])


@pytest.mark.parametrize("kind", KINDS)
def test_nan_padded_batches_equal_single_runs(kind, device):
    bank, batch = random_bank(kind).to(device), ragged(device)
    clips = [batch[:1, :3], batch[1:]]
    losses = [bank.sequence_loss(clip, [t]) for clip, t in zip(clips, TARGETS, strict=True)]
    for together, alone in [
        (bank(batch, LENGTHS), torch.cat([bank(clip) for clip in clips])),
        (bank.sequence_loss(batch, TARGETS, LENGTHS), sum(losses) / 2),
    ]:
        assert together.device == batch.device
        assert_close(together, alone)
        assert_close(gradients(together, bank, batch), gradients(alone, bank, batch))
    assert_close(bank.viterbi(batch, LENGTHS), torch.cat([bank.viterbi(clip) for clip in clips]))
    paths, _ = bank.align(batch, torch.tensor([1, 0]), LENGTHS)
    assert paths[0].tolist() == bank.align(clips[0], torch.tensor([1]))[0][0].tolist() + [-1] * 4


@pytest.mark.parametrize("kind", KINDS)
def test_a_list_of_clips_equals_a_padded_batch(kind, device):
    bank, batch = random_bank(kind).to(device), ragged(device)
    clips = [batch[0, :3], batch[1]]
    for call in bank, bank.viterbi, bank.classify, bank.posteriors:
        assert_close(call(clips), call(batch, LENGTHS))
    assert_close(bank.align(clips, [1, 0]), bank.align(batch, [1, 0], LENGTHS))
    losses = bank.sequence_loss(clips, TARGETS), bank.sequence_loss(batch, TARGETS, LENGTHS)
    assert_close(*(gradients(loss, bank, batch) for loss in losses))
    arrays = [clip.detach().double().cpu().numpy() for clip in clips]
    with torch.inference_mode():
        assert_close(bank.posteriors(arrays), bank.posteriors(clips))


@pytest.mark.parametrize("kind", ["gaussian", "semicontinuous", "windowed"])
def test_gradcheck_with_nan_padding(kind):
    bank, batch = random_bank(kind).double(), ragged(dtype=torch.float64)

    def outputs(batch, *_):
        return bank(batch, LENGTHS), bank.sequence_loss(batch, TARGETS, LENGTHS)

    assert torch.autograd.gradcheck(outputs, (batch, *bank.parameters()), fast_mode=True)


@pytest.mark.parametrize("length", [0, 3])
def test_an_impossible_target_adds_nothing_to_loss_or_gradient(length):
    bank, batch = random_bank("gaussian"), ragged()
    loss = bank.sequence_loss(batch, [["a", "b"], ["b"]], torch.tensor([length, 7]))
    possible = bank.sequence_loss(batch[1:], [["b"]]) / 2
    assert_close(loss, possible)
    assert_close(gradients(loss, bank, batch), gradients(possible, bank, batch))


@torch.no_grad()
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1, 7])
def test_chunks_give_the_emissions_of_the_whole(kind, size, device):
    bank, stream = random_bank(kind).to(device), torch.randn(2, 20, 2, device=device)
    state, parts = None, []
    for chunk in stream.split(size, 1):
        scored, state = bank.advance(chunk, state)
        parts.append(scored.emissions)
    assert_close(torch.cat(parts, 1), bank.log_likelihoods(stream)[:, : 20 - bank.look_ahead])


def test_a_clip_too_short_for_every_model_has_no_score_class_or_path():
    bank, clip = HMMBank(["a"], 9, 2), torch.randn(1, 3, 2)
    assert bank(clip).item() == bank.viterbi(clip).item() == -math.inf
    assert bank.classify(clip).item() == -1
    assert bank.align(clip, torch.tensor([0]))[0].tolist() == [[-1] * 3]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: HMMBank(["a", "a"], 2, 2), "labels that differ"),
        (lambda: HMMBank(["a", "b"], [2], 2), "at least one state"),
        (lambda: HMMBank(["a"], 2, 2, "poisson"), "poisson"),
        (lambda: HMMBank(["a"], 2, 3)(ragged()), r"\(batch, time, 3\)"),
        (lambda: HMMBank(["a"], 2, 2)([torch.ones(4, 2), torch.ones(4)]), r"clip 1 is \(4,\)"),
        (lambda: HMMBank(["a"], 2, 2)([]), "at least one clip"),
        (lambda: HMMBank(["a"], 2, 2)(list(ragged()), LENGTHS), "no lengths"),
        (lambda: fit_bank([torch.ones(4, 2)], ["a"], method="em"), "baum-welch, not 'em'"),
        (lambda: HMMBank(["a"], 3, 2, torch.nn.Identity())(ragged()), "emissions gave"),
        (lambda: HMMBank(["a"], 2, 2).sequence_loss(ragged(), ["a", "a"]), "list of labels"),
        (lambda: HMMBank(["a"], 2, 2).sequence_loss(ragged(), TARGETS), "'b'"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_a_clip_with_nan_has_no_class_and_no_alignment():
    ramp = torch.linspace(0, 1, 12)[:, None]
    bank, clips = fit_bank([ramp, -ramp], ["up", "down"]), torch.stack([ramp, ramp])
    clips[0, 5] = math.nan
    models = bank.classify(clips, [12, 12])
    assert models.tolist() == [-1, 1]
    states, scores = bank.align(clips.nan_to_num(), models)
    assert (states[0] == -1).all() and scores[0] == -math.inf and scores[1] > -math.inf


def test_a_network_takes_clips_and_chunks_of_no_frames():
    bank, clip = HMMBank(["a", "b"], 3, 2, "neural"), torch.randn(1, 9, 2)
    assert bank.classify(clip[:, :0]).tolist() == [-1]
    _, state = bank.advance(clip[:, :0])
    assert torch.equal(bank.advance(clip, state)[0].emissions, bank.advance(clip)[0].emissions)
