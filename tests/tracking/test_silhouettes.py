import torch

from torchspot.tracking.silhouettes import silhouettes


def cut(bodies, sides, device="cpu"):
    """Paint each player as a square a quarter as wide as their window, in clothes of their own."""
    image = torch.full((1, 120, 160), 10, dtype=torch.uint8)
    for number, ((x, y), side) in enumerate(zip(bodies, sides, strict=True)):
        half = side // 8
        image[0, y - half : y + half, x - half : x + half] = 60 + 150 * number
    centres = torch.tensor([bodies]) - 0.5
    squares = torch.cat([centres, torch.tensor([sides])[..., None]], -1)
    parts = (part.to(device) for part in (image, squares, centres))
    return silhouettes(*parts, 16).view(-1, 16, 16).cpu()


def test_a_player_looks_the_same_at_any_size_in_any_clothes_and_beside_another(device):
    alone = torch.zeros(16, 16)
    alone[6:10, 6:10] = 255
    for window in cut([(60, 60), (84, 70)], [32, 64], device):
        torch.testing.assert_close(window, alone)
    torch.testing.assert_close(cut([(60, 60)], [64], device)[0], alone)


def test_an_unseen_player_has_a_blank_window_and_hides_nobody():
    squares = torch.tensor([[[20.0, 20, 16], [torch.nan] * 3]])
    windows = silhouettes(torch.full((1, 40, 40), 99).byte(), squares, squares[..., :2], 4)
    assert windows[0].round().tolist() == [[255] * 16, [0] * 16]
