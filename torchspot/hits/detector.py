"""The hit detector."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from torchspot.detection.base import Detector, Source, checked_batch, too_little_delay
from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.hits.calibration import calibrate
from torchspot.hits.decisions import Decisions, HitProbe, HitRun
from torchspot.hits.footage import FLOOR
from torchspot.hits.network import NetworkScorer
from torchspot.hits.observations import Observations, Observer
from torchspot.hits.preset import PaperScorer, best_parameters, search
from torchspot.hits.reading import Material, read_material
from torchspot.hits.scorer import Scorer, ScoreStream
from torchspot.hits.settings import HitSettings
from torchspot.hits.stream import HitStream
from torchspot.hits.training import fit_network
from torchspot.hits.video import MAX_SIDE, REACH, View
from torchspot.ops.ragged import within
from torchspot.progress import Progress, silent
from torchspot.recording import Recording, Times

UNIT_FRAMES, UNIT_FACTOR = 25, 12
"""Input is in other units if so many first frames lie this many times nearer or farther out."""

LEAST_REACH = 5.0
"""Nearer to the origin than this, a distance says nothing of units."""


class HitDetector(Detector):
    """Finds instants, such as racket hits, and who played each, in tracks, video or `Footage`.

    Args:
        fps: the rate of recordings that carry no time, and the model's own.
        settings: the fields of `HitSettings`, such as `preset` and `seed`.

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

    settings: HitSettings
    scorer: Scorer
    decisions: Decisions

    def __init__(self, fps: float | None = None, **settings: Any) -> None:
        super().__init__(fps, settings)
        self.view: View | None = None
        self.reach = LEAST_REACH  # How far from the origin the positions of training usually were.

    def fit(
        self,
        recordings: Sequence[Source],
        labels: Sequence[Sequence[Event]],
        *,
        subjects: Sequence[str | None] | None = None,
        progress: Progress = silent,
    ) -> Self:
        material = read_material(
            recordings,
            labels,
            self.settings,
            fps=self._given_fps,
            subjects=subjects,
            device=self.device,
            progress=progress,
        )
        return self.learn(material, progress)

    @torch.no_grad()
    def learn(self, material: Material, progress: Progress = silent) -> Self:
        """Do what `fit` does, from recordings already read with the same preset and max_delay."""
        (tape, view, budget), settings = material, self.settings
        held_out: Sequence[Scorer]
        if settings.preset:
            tables = search(tape, settings, budget.ahead, progress)
            chosen = {name: best_parameters(table) for name, table in tables.items()}
            paper = PaperScorer(len(tape.labels), chosen).to(self.device)
            self.scorer, held_out = paper, paper.fit(tape)
        else:
            self.scorer, held_out = fit_network(tape, settings, budget.ahead, progress)
        progress("Calibrating", 0, None)
        usual = Decisions(gap=budget.gap, rules=budget.rules)
        self.decisions, self.threshold, self.summary = calibrate(tape, held_out, usual)
        self.reach = max(LEAST_REACH, float(tape.paths[:, :2].norm(dim=1).nanmedian()))
        self.view, self.fps, self.labels = view, tape.fps, tape.labels
        self.channels = None if view else FLOOR
        return self.eval()

    @torch.no_grad()
    def forward(self, batch: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Score each label at each frame of positions `(batch, time, [actors,] 2)`.

        Frames are at the model's rate. The result is `(batch, time, [actors,] labels)`, as a log of
        odds, and `-inf` in padding and at rest. For video, a position is followed by its window.
        """
        (batch, lengths), rate = checked_batch(batch, lengths), self.rate
        stream = ScoreStream(self.scorer, self.decisions.gap, rate)
        if 0 in batch.shape[:-1]:
            return torch.empty(*batch.shape[:-1], len(self.labels), device=self.device)
        frames = batch.to(self.device).reshape(*batch.shape[:2], -1, batch.shape[-1])
        lengths = torch.tensor([batch.shape[1]]) if lengths is None else lengths
        padding = ~within(lengths.to(self.device), batch.shape[1])[..., None, None]
        values = self._encoded(frames).masked_fill(padding, math.nan).transpose(1, 2)
        parts = [part for part in (stream.push(values), stream.flush()) if part is not None]
        scores = torch.cat(parts, 2).transpose(1, 2)
        scores = scores[..., :1] + scores[..., 1:].log_softmax(-1)
        return scores.masked_fill(padding, -math.inf).reshape(*batch.shape[:-1], -1)

    @property
    def least_delay(self) -> float:
        """The seconds from a hit to its event. With video, the warm-up holds back the first."""
        rate, waiting = self.rate, REACH if self.view else 0
        return (waiting + self.decisions.gap + self.scorer.after + self.decisions.rules.wait) / rate

    @property
    def max_side(self) -> int:
        return MAX_SIDE

    def stream(
        self,
        *,
        actors: Sequence[str] | None = None,
        fps: float | None = None,
        threshold: float | None = None,
        max_delay: float | None = None,
    ) -> HitStream:
        start = partial(self.streams, fps=fps, threshold=threshold, max_delay=max_delay)
        start(1)  # Refuses bad limits before any frame comes.
        observer = Observer(self.view, self.device, actors)
        return HitStream(observer, start, fps or self.rate, self.scorer.usual_places())

    def conformed(self, recording: Recording) -> Recording:
        return Observations(recording, self.view, self.device, self.rate)

    def probe(self, streams: int) -> HitProbe:
        return HitProbe(self.scorer, self.decisions, self.rate)

    def open(self, recording: Recording, **limits: Any) -> tuple[Recording, HitStream]:
        stream = self.stream(**limits)
        return stream.observer.open(recording), stream

    def measure(self, frames: Tensor, times: Times, state: Any) -> tuple[Tensor, Any]:
        """The streams are one scene's actors. `state` counts frames in other units, or is -1."""
        values = self._encoded(frames.to(self.device))
        if (state := state or 0) >= 0:
            reaches = values[..., :2].norm(dim=-1).nanmean(0)
            reaches = reaches[reaches.isfinite()][: UNIT_FRAMES - state]
            factors = (reaches.clamp_min(LEAST_REACH) / self.reach).log().abs()
            state = -1 if (factors < math.log(UNIT_FACTOR)).any() else state + len(reaches)
            if state == UNIT_FRAMES:
                raise InputError(
                    f"x and y lie about {reaches[-1]:.3g} from the origin, but in training about "
                    f"{self.reach:.3g}. Give tracks in the same units: metres, or pixels."
                )
        return values, state

    def start_run(self, streams: int, threshold: float, max_delay: float | None) -> HitRun:
        if max_delay is not None and max_delay + 1e-6 < self.least_delay:
            raise too_little_delay(max_delay, self.least_delay)
        return HitRun(self.scorer, self.decisions, self.rate, streams, threshold)

    def _fitted_config(self) -> dict[str, Any]:
        return {
            "view": self.view and self.view.model_dump(mode="json"),
            "scorer": self.scorer.config(),
            "decisions": self.decisions.model_dump(mode="json"),
            "reach": self.reach,
        }

    def configure(self, config: dict[str, Any]) -> None:
        super().configure(config)
        if self.labels:
            self.view = config["view"] and View(**config["view"])
            scorer = PaperScorer if self.settings.preset else NetworkScorer
            self.scorer = scorer(len(self.labels), **config["scorer"])
            self.decisions, self.reach = Decisions(**config["decisions"]), float(config["reach"])

    def _details(self) -> dict[str, Any]:
        reads = "tracks"
        if self.view:
            tracked = f"video (players: {self.view.players}, unless tracks are given)"
            reads = "video with tracks in metres" if self.view.calibrated else tracked
        return {
            "reads": reads,
            "scales": self.scorer.describe(),
            "least_delay_s": round(self.least_delay, 3),
        }

    def _encoded(self, frames: Tensor) -> Tensor:
        side = self.view.side if self.view else 0
        if frames.shape[-1] != 2 + side * side:
            raise InputError(
                f"The model reads {2 + side * side} values for each actor, not {frames.shape[-1]}."
            )
        windows = frames[..., 2:].round().reshape(*frames.shape[:-1], side, side)
        return torch.cat([frames[..., :2].float(), self.scorer.encode(windows)], -1)
