"""From a user's recordings and labels to the corpora that training reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from torchspot.detection.base import Source
from torchspot.detection.sources import Conformed, checked_examples, without_actor_axis
from torchspot.events import Event
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.choice import suitable_kinds
from torchspot.frontends.registry import make_frontend
from torchspot.gestures.corpus import LITTLE_BACKGROUND, Corpus
from torchspot.gestures.features import StepFeatures
from torchspot.gestures.settings import GestureSettings
from torchspot.gestures.takes import Take, measure_takes
from torchspot.progress import Progress
from torchspot.recording import Recording

PAPER_FEATURES = {"hu_order": 2, "hand_side": 192}


@dataclass
class Examples:
    """Recordings with the events and the subject of each."""

    recordings: list[Recording]
    labels: Sequence[Sequence[Event]]
    subjects: Sequence[str | None]
    channels: tuple[str, ...] | None

    @classmethod
    def checked(
        cls,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        subjects: Sequence[str | None] | None,
        channels: tuple[str, ...] | None = None,
    ) -> "Examples":
        """Check that the lists agree. `channels` default to the first names in a recording."""
        opened, subjects = checked_examples(recordings, labels, subjects)
        channels = channels or next((r.value_names for r in opened if r.channels), None)
        return cls(opened, labels, subjects, channels)

    def conformed(self, frontend: FrontEnd) -> list[Conformed]:
        return [Conformed(r, self.channels, frontend.frame_axes) for r in self.recordings]

    def fitted_frontends(self, settings: GestureSettings, device: torch.device) -> list[FrontEnd]:
        """Return the user's choice of front end, or those that suit, best guess first."""
        given = dict(settings)
        kinds = [settings.features] if settings.features else suitable_kinds(self.recordings, given)
        if settings.preset:
            given |= {name: value for name, value in PAPER_FEATURES.items() if given[name] is None}
            guessed_motion = kinds == ["motion"] and not settings.features
            kinds = ["hand"] if guessed_motion and self._in_colour() else kinds[:1]
        frontends = [make_frontend(kind, given).to(device) for kind in kinds]
        for frontend in frontends:
            frontend.fit([without_actor_axis(r) for r in self.conformed(frontend)])
        return frontends

    def _in_colour(self) -> bool:
        chunk = next(self.recordings[0].chunks(max_side=64), None)
        return chunk is not None and chunk.frames.shape[3:] == (3,)

    def measured(self, frontend: FrontEnd, *how: Any) -> tuple[list[Take], float]:
        """Run `measure_takes`, given its rate, device and progress."""
        return measure_takes(frontend, self.conformed(frontend), self.labels, self.subjects, *how)

    def corpus(
        self,
        frontend: FrontEnd,
        fps: float | None,
        settings: GestureSettings,
        device: torch.device,
        progress: Progress,
        steps: StepFeatures | None = None,
        labels: Sequence[str] | None = None,
    ) -> Corpus:
        """Measure all recordings through a front end."""
        takes, rate = self.measured(frontend, fps, device, progress)
        corpus = Corpus(frontend, takes, rate, settings, steps, labels)
        if corpus.background_share < LITTLE_BACKGROUND:
            frontend.doubt_rest()
        return corpus
