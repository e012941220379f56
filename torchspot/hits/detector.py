"""The hit detector."""

from typing import Any

from torchspot.hits.blend import BlendScorer
from torchspot.hits.network import NetworkScorer
from torchspot.hits.preset import PaperScorer, Pers
from torchspot.hits.settings import HitSettings
from torchspot.hits.trainer import RacketTrainer
from torchspot.hits.turns import TurnDecoder
from torchspot.pipeline.detector import Detector


class HitDetector(Detector):
    """Finds racket hits, and who played each, in tracks, video or `Footage`.

    It is the pipeline set up for racket sport: its front end follows the players, and each one's
    instants are scored with the opponent in view.

    Args:
        fps: the rate of recordings that carry no time, and the model's own.
        settings: the fields of `HitSettings`, such as `preset` and `seed`.

    >>> import torch
    >>> from torchspot import Event
    >>> turns = torch.arange(50, 1000, 60)
    >>> path = 0.01 * torch.randn(1000, 2)
    >>> path[:, 0] += (1 - (torch.arange(1000)[:, None] - turns).abs() / 15).relu().sum(1)
    >>> hits = [Event("hit", frame, frame) for frame in turns.tolist()]
    >>> detector = HitDetector(fps=25, training_steps=60).fit([path], [hits])
    >>> [round(event.start_frame, -1) for event in detector.spot(path[:185])]
    [50, 110, 170]
    """

    kind = "hits"
    settings_type = HitSettings
    scorers = (*Detector.scorers, NetworkScorer, BlendScorer, PaperScorer)
    decoders = (*Detector.decoders, TurnDecoder)

    settings: HitSettings

    def __init__(self, fps: float | None = None, **settings: Any) -> None:
        super().__init__(fps, settings)

    @property
    def trainer(self) -> type[RacketTrainer]:
        return Pers if self.settings.preset else RacketTrainer
