"""Results do not depend on how frames, streams and settings are grouped."""

import math

import pytest
import torch
from torch.testing import assert_close

from tests.ops.trellis.cases import MODES, bank, padded
from torchspot.ops.trellis import Topology, align, trellis

SETTINGS = {"entry_weight": -0.5, "constant_length": 4, "beam": 3}
KEEP = {"keep_history": True, "keep_backpointers": True}


@pytest.mark.parametrize("sizes", [1, 7, 23, [0, 9, 0, 14, 0]], ids=str)
@pytest.mark.parametrize("mode", MODES)
def test_chunks_equal_one_pass(mode, sizes, device):
    emissions, transitions = bank(2, 23, 3, 5, torch.float32, device)
    options = mode | SETTINGS | KEEP
    state, outputs = None, []
    for chunk in emissions.split(sizes, 1):
        *output, state = trellis(chunk, transitions, state, **options)
        outputs.append(output)
    joined = [torch.cat(parts, 1) for parts in zip(*outputs, strict=True)]
    assert_close([*joined, state], trellis(emissions, transitions, **options), rtol=0, atol=0)


@pytest.mark.parametrize("mode", MODES)
def test_a_stream_can_sit_out_the_first_chunk(mode, device):
    emissions, transitions = bank(2, 9, 3, 4, device=device)
    options = mode | SETTINGS
    state = trellis(emissions, transitions, lengths=torch.tensor([9, 0]), **options).state
    late = trellis(emissions, transitions, state, **options)
    assert_close(late.scores[1], trellis(emissions, transitions, **options).scores[1])


@pytest.mark.parametrize("mode", MODES)
def test_ragged_batches_equal_single_runs(mode, device):
    emissions, transitions = bank(3, 7, 2, 5, device=device)
    counts = torch.tensor([[5, 1], [2, 3], [4, 4]], device=device)
    lengths = torch.tensor([3, 7, 0], device=device)
    options = mode | SETTINGS | KEEP
    inputs = padded(emissions, transitions, counts, lengths)
    together = trellis(*inputs, state_counts=counts, lengths=lengths, **options)
    for clip, length in enumerate(lengths):
        own = emissions[None, clip, :length], transitions[clip]
        alone = trellis(*own, state_counts=counts[clip], **options)
        assert_close([part[None, clip, :length] for part in together[:5]], alone[:5])
        assert (together.scores[clip, length:] == -math.inf).all()
        if length:
            assert_close([part[None, clip] for part in together.state], alone.state)


@pytest.mark.parametrize("mode", MODES)
def test_settings_are_a_batch_axis(mode, device):
    emissions, transitions = bank(3, 11, 2, 4, device=device)
    weights, constants = torch.tensor([[-2.0], [0], [1]]), torch.tensor([0.0, 3, 20])

    def run(which):
        settings = {"entry_weight": weights[which], "constant_length": constants[which]}
        return trellis(emissions[:1], transitions[which], **mode, **settings)[:3]

    singles = [torch.cat(parts) for parts in zip(*map(run, range(3)), strict=True)]
    assert_close(run(slice(None)), singles)


@pytest.mark.parametrize("mode", MODES)
def test_the_given_state_is_left_alone(mode, device):
    inputs = bank(1, 5, 1, 3, device=device)
    state = trellis(*inputs, **mode).state
    before = [part.clone() for part in state]
    trellis(*inputs, state, **mode)
    assert_close(state, before, rtol=0, atol=0)


def test_alignment_of_no_frames_is_impossible(device):
    emissions, transitions = bank(1, 0, 1, 2, device=device)
    states, scores = align(emissions[:, :, 0], transitions[0], torch.tensor([2]), torch.tensor([0]))
    assert states.shape == (1, 0)
    assert scores.tolist() == [-math.inf]


def test_alignment_stays_within_its_tensors(device):
    emissions, transitions = bank(1, 6, 1, 3, device=device)
    inputs = emissions[:, :, 0], transitions[0]
    expected = align(*inputs, torch.tensor([3]), torch.tensor([6]))
    assert_close(align(*inputs, torch.tensor([9]), torch.tensor([99])), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"normalisation": "path", "semiring": "log"}, "neither summed nor coupled"),
        ({"normalisation": "constant", "entry": "coupled"}, "neither summed nor coupled"),
        ({"transitions": torch.zeros(2, 5, 3)}, "must be"),
        ({"lengths": torch.tensor([1, 2, 3])}, "different batch sizes"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(options, message):
    emissions, transitions = bank(2, 3, 2, 4)
    with pytest.raises(ValueError, match=message):
        trellis(emissions, **{"transitions": transitions} | options)


def test_lists_serve_as_counts_and_lengths_and_mistakes_are_named():
    inputs, sizes = bank(2, 5, 2, 3), {"state_counts": [2, 3], "lengths": [4, 5]}
    tensors = {name: torch.tensor(values) for name, values in sizes.items()}
    assert torch.equal(trellis(*inputs, **sizes).scores, trellis(*inputs, **tensors).scores)
    with pytest.raises(ValueError, match="'sum' is none of"):
        trellis(*inputs, semiring="sum")
    with pytest.raises(ValueError, match="holds its state counts"):
        trellis(inputs[0], Topology.of(inputs[1]), **sizes)
