"""One made-up performance with a gesture, a state and an instant, as each front end sees it."""

import torch

from torchspot import Event

FPS = 25
KINDS = {"swing": "gesture", "shake": "state", "tap": "instant"}


def play(order, seed=0, bout=None):
    """Return a moving point `(time, 2)` and its events. `order` has w, h and t for the labels."""
    generator = torch.Generator().manual_seed(seed)
    parts, events = [torch.zeros(20, 2)], []

    def draw(low, high):
        return int(torch.randint(low, high, (), generator=generator))

    for letter in order:
        start = sum(map(len, parts))
        if letter == "w":
            turn = torch.linspace(0, 2 * torch.pi, draw(20, 26))
            parts.append(torch.stack([1 - turn.cos(), turn.sin() / 2], 1))
            events.append(Event("swing", start, start + len(turn) - 1))
        elif letter == "h":
            turn = torch.arange(bout or 6 * draw(6, 12)) * torch.pi / 3
            parts.append(torch.stack([turn.cos() / 2 - 0.5, -turn.sin() / 2], 1))
            events.append(Event("shake", start, start + len(turn) - 1))
        else:
            dart = 1.8 - 0.2 * torch.arange(-8, 9).abs()
            parts.append(torch.stack([0 * dart, dart], 1))
            events.append(Event("tap", start + 8, start + 8))
        parts.append(torch.zeros(draw(22, 30), 2))
    point = torch.cat(parts)
    return point + 0.01 * torch.randn(point.shape, generator=generator), events


def pose(point):
    """A body of three points that stand still, and a hand."""
    body = torch.tensor([[-2.0, -2], [-3, 2], [-1, 3]]).expand(len(point), -1, -1)
    return torch.cat([body, point[:, None]], 1) + 5


def mask(point, side=48):
    """A palm, and a finger that reaches for the point."""
    axis = torch.linspace(-4, 4, side)
    places = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
    palm = torch.tensor([-1.0, -2.0])
    reach = (point - palm)[:, None, None]
    along = (((places - palm) * reach).sum(-1) / reach.square().sum(-1)).clamp(0, 1)
    finger = (places - palm - along[..., None] * reach).norm(dim=-1) < 0.45
    return (finger | ((places - palm).norm(dim=-1) < 1)).byte() * 255


def film(point):
    skin, table = torch.tensor([[220, 160, 130], [30, 50, 70]], dtype=torch.uint8)
    return torch.where(mask(point)[..., None] > 0, skin, table)


def players(point):
    return point + 5


VIEWS = {"pose": pose, "mask": mask, "players": players}
VIEWS |= dict.fromkeys(["hand", "motion", "subject"], film)


def seen_by(frontend, point):
    """Return the frames that a front end reads. Most take the point as it is."""
    return VIEWS.get(frontend, torch.clone)(point)
