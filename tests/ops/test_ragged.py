import torch

from torchspot.ops.ragged import held, hold_last_frame, pad_clips, within


def test_padding_is_marked_and_replaced_by_the_last_frame(device):
    clips = [torch.tensor(clip, device=device) for clip in ([1.0, 2, 3], [4.0], [])]
    padded, lengths = pad_clips(clips)
    padded[~within(lengths, 3)] = torch.nan
    assert lengths.tolist() == [3, 1, 0]
    assert hold_last_frame(padded, lengths.cpu()).tolist() == [[1, 2, 3], [4, 4, 4], [0, 0, 0]]
    assert held(padded[:1], 2).tolist() == [[1, 2, 3, 3, 3]]
