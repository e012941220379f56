import torch

from tests.waits import Waits
from torchspot.networks.encoder import Variation, WindowEncoder, varied


def test_members_share_nothing(device):
    encoder = WindowEncoder(3, 20, members=3).to(device)
    windows = torch.randn(2, 5, 3, 3 * 20 * 20).to(device)
    codes = encoder(windows)
    torch.testing.assert_close(encoder.member(1)(windows[:, :, 1:2]), codes[:, :, 1:2])
    codes[:, :, 1].sum().backward()
    for parameter in encoder.parameters():
        assert [bool(part.any()) for part in parameter.grad.chunk(3)] == [False, True, False]


def test_flow_is_mirrored_and_turned_with_the_picture():
    windows = torch.rand(1, 2, 3, 8, 8)
    mark, right, down = windows.unbind(2)
    mirrored = varied(windows, torch.tensor([[[-1.0, 0, 0], [0, 1, 0]]]))
    torch.testing.assert_close(mirrored, torch.stack([mark, -right, down], 2).flip(-1))
    clockwise = varied(windows, torch.tensor([[[0.0, -1, 0], [1, 0, 0]]]))
    torch.testing.assert_close(clockwise, torch.stack([mark, -down, right], 2).rot90(-1, (3, 4)))
    shifted = varied(windows, torch.tensor([[[1.0, 0, 0.25], [0, 1, 0]]]))
    torch.testing.assert_close(shifted[..., 2:], windows[..., :-2])


def test_only_a_variation_that_may_mirror_does(gpu):
    windows, generator = torch.rand(40, 1, 3, 8, 8).to(gpu), torch.Generator().manual_seed(0)
    with Waits() as waits:
        plain, either = (Variation(mirror=m).draw(40, generator, windows) for m in (False, True))
        varied(windows, either)
    assert not waits.names
    assert (plain[..., :2].cpu().det() > 0).all() and 10 < (
        either[..., :2].cpu().det() > 0
    ).sum() < 30
