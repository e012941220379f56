import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.preprocessing import StandardScaler
from torch.testing import assert_close

from torchspot import ArrayRecording, InputError
from torchspot.frontends.choice import suitable_kinds
from torchspot.frontends.signal import SignalFrontEnd


def fitted(*signals):
    frontend = SignalFrontEnd()
    frontend.fit([ArrayRecording(signal) for signal in signals])
    return frontend


def measured(frontend, signal, size):
    state, parts = None, []
    for chunk in signal.split(size):
        values, state = frontend(chunk[None], np.arange(len(chunk)), state)
        parts.append(values[0])
    return torch.cat(parts)


@pytest.mark.parametrize("size", [1, 7, 60])
def test_standardises_as_scikit_learn_and_fills_forward_as_pandas(size, device):
    training = 1e6 + torch.randn(60, 3).double()
    signal = training.masked_fill(torch.rand(60, 3) < 0.3, torch.nan)
    standard = StandardScaler().fit(training.numpy()).transform(signal.numpy())
    expected = torch.tensor(pd.DataFrame(standard).ffill().fillna(0).to_numpy()).float()
    frontend = fitted(training).to(device)
    assert_close(measured(frontend, signal.to(device), size), expected.to(device))


def test_constant_missing_and_wild_readings_give_bounded_features():
    signal = torch.randn(50, 3) * torch.tensor([1, 0, torch.nan])
    signal[7, 0] = torch.inf
    frontend = fitted(signal)
    signal[9, 0] = 1e30
    assert frontend.extract(signal, 50).abs().max() < 100


@pytest.mark.parametrize("size", [1, 60])
@pytest.mark.parametrize("factor", [1 / 9.81, 9.81])
def test_g_and_metres_a_second_squared_are_told_apart(factor, size):
    signal = 0.3 * torch.randn(60, 3) + torch.tensor([0, 0, 9.81])
    with pytest.raises(InputError, match="units differ"):
        measured(fitted(signal), factor * signal, size)


def test_recordings_of_different_widths_are_refused():
    with pytest.raises(InputError, match=r"a frame is \(2,\).*it is \(3,\)"):
        fitted(torch.randn(9, 3), torch.randn(9, 2))


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((6,), "signal"),
        ((4, 9), "signal"),
        ((21, 3), "pose"),
        ((2, 17, 2), "pose"),
    ],
)
def test_the_shape_of_a_frame_suggests_the_front_end(shape, kind):
    recordings = [ArrayRecording(torch.randn(frames, *shape)) for frames in (0, 5)]
    assert suitable_kinds(recordings) == [kind]


@pytest.mark.parametrize("glitch", [-9999, 1e30])
def test_a_few_wild_readings_do_not_set_the_scale(glitch):
    signal = torch.randn(500, 3)
    signal[:, 2] = torch.arange(500) == 7  # A button that is pressed once.
    spoilt = signal.clone()
    spoilt[[5, 6], 0] = glitch
    assert_close(fitted(spoilt).scale, signal.double().std(0), rtol=0.02, atol=0)


def test_pictures_are_not_taken_for_signals():
    with pytest.raises(InputError, match="9216 values"):
        fitted(torch.rand(2, 48, 64, 3))
    with pytest.raises(InputError, match="colour axis last"):
        suitable_kinds([ArrayRecording(torch.rand(2, 3, 48, 64))])
