"""Where each player is, from tracks or by tracking, and how the picture changes around them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from torchspot.errors import InputError, warn
from torchspot.events import ENDS, Event
from torchspot.frontends.base import FrontEnd
from torchspot.frontends.reader import Conformed, Measured, Reader
from torchspot.ops.statistics import usable_variance
from torchspot.recording import Recording, Times
from torchspot.tracking.footage import (
    FLOOR,
    Corrected,
    Footage,
    checked_points,
    is_calibrated,
    located,
)
from torchspot.tracking.scene import image_shape
from torchspot.tracking.swings import HARMONICS, KEPT_SIDE, PLANES, ring_harmonics
from torchspot.tracking.tracker import Tracker, first_image
from torchspot.tracking.windows import REACH, View, Windows

RING_SIDE = 24
"""Checkpoints of format 1 keep a window at this side, and read only its rings."""

UNIT_FRAMES, UNIT_FACTOR = 25, 12
"""Input is in other units if so many first frames lie this many times nearer or farther out."""

LEAST_REACH = 5.0
"""Nearer to the origin than this, a distance says nothing of units."""

LEAST_SEEN = 0.5
"""Where the tracker finds all players in a smaller share of the frames, say so."""

ASTRAY, ASTRAY_S = 3, 10
"""Places are not those of training if so many seconds lie mostly this many spreads from them."""


class PlayersFrontEnd(FrontEnd):
    """Measures each player's x and y, NaN where unknown, and in video the window around them.

    Without a `view` it reads tracks alone. `reach` is how far from the origin the positions of
    training usually were, and `places` their mean x and y and their spread.
    """

    kind = "players"
    settings: ClassVar = {
        name: name for name in ("players", "window", "warmup_s", "scales", "side", "silhouettes")
    }
    max_side: int = Tracker.max_side
    has_unknowns = True

    def __init__(
        self,
        view: dict[str, Any] | None = None,
        reach: float | None = None,
        places: Sequence[float] | None = None,
        scales: Sequence[str] | None = None,
        players: int | None = None,
        **wanted: Any,
    ) -> None:
        super().__init__()
        self.reach = reach and float(reach)
        self.places = places and tuple(float(places[n]) for n in range(3))
        self._scales, self._players = scales, players
        self._wanted: dict[str, Any] = {"window": None, "warmup_s": 30.0} | wanted
        self._set_view(View(**view) if view else None)

    def learn(
        self,
        recordings: Sequence[Recording],
        labels: Sequence[Sequence[Event]],
        channels: Sequence[str] | None,
    ) -> None:
        tracks = [r.given_tracks for r in recordings if r.given_tracks is not None]
        videos = sum(recording.kind == "video" for recording in recordings)
        fine = "fine" in self._scales if self._scales else videos > 0
        if not fine and videos == len(tracks):
            return
        calibrated = len(tracks) == len(recordings) and all(map(is_calibrated, tracks))
        names = {event.actor for events in labels for event in events if not event.is_marker}
        ends = bool(names - {None}) and names <= {*ENDS, None}
        counted = 2 if ends else min(100, max(map(_count_players, recordings, labels)))
        players = self._players or counted
        if players == 1 and not self._players and len(tracks) < videos:
            warn(
                "The labels have one player, so one person is tracked. If more are in view, set "
                "`players` in --config. If not, set it to 1."
            )
        swings = fine and "side" not in self._wanted  # The paper's method asks for its own.
        side = self._wanted.get("side", KEPT_SIDE) * fine
        chosen = {"side": side, "swings": swings, "calibrated": calibrated, "ends": ends}
        self._set_view(View.model_validate(self._wanted | chosen | {"players": players}))

    def fit_range(self, measurements: Sequence[Tensor]) -> None:
        places = torch.cat([own[:, :2][own[:, 0].isfinite()] for own in measurements])
        if len(places):
            self.reach = max(LEAST_REACH, float(places.norm(dim=1).median()))
            if "coarse" in (self._scales or ["coarse"]):
                spread = usable_variance(places).mean().sqrt()
                self.places = (*places.mean(0).tolist(), float(spread))

    def reader(
        self, device: torch.device, channels: Sequence[str] | None, actors: Sequence[str] | None
    ) -> Reader:
        return PlayersReader(self, device, channels, actors)

    def features(self, measurements: Tensor, previous: Tensor) -> Tensor:
        few = ..., slice(2 + HARMONICS)  # A window's pixels are for an encoder.
        return super().features(measurements[few], previous[few]).nan_to_num()

    def visible(self, measurements: Tensor) -> Tensor:
        return measurements[..., 0].isfinite()

    def config(self) -> dict[str, Any]:
        view = self.view and self.view.model_dump(mode="json")
        return {"view": view, "reach": self.reach, "places": self.places and list(self.places)}

    def describe(self) -> dict[str, Any]:
        if self.view is None:
            return {"reads": "tracks"}
        players = " and ".join(ENDS) if self.view.ends else self.view.players
        tracked = f"video (players: {players}, unless tracks are given)"
        return {"reads": "video with tracks in metres" if self.view.calibrated else tracked}

    def _set_view(self, view: View | None) -> None:
        self.view, self.delay = view, REACH if view else 0
        self.has_rings = bool(view and view.side == RING_SIDE and not view.swings)
        self.window_side = view.side if view and not self.has_rings else 0
        self.tells_actors = bool(view and view.swings)
        if self.tells_actors:
            self.window_planes, self.window_type = PLANES, torch.int8


class PlayersReader(Reader):
    """Takes positions or images. Unnamed actors count from "0", and tracked ones from "1"."""

    frontend: PlayersFrontEnd

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._windows: list[Windows] = []
        self._tracks: Tensor | None = None
        self._has_tracks: bool | None = None
        self._odd_frames = 0  # That seem to be in other units, or -1 once any did not.
        self._near_and_far: Tensor | int = 0  # (2, actors): frames, by their distance from usual.
        self._complete: Tensor | int = 0  # Frames in which all players are found.
        self._frames, self._first_s, self._last_s = 0, math.inf, -math.inf

    def open(self, recording: Recording) -> Recording:
        view = self.frontend.view
        if view is None:
            recording = recording.positions() if isinstance(recording, Footage) else recording
            if recording.kind == "video":
                raise InputError(
                    f"{recording.name} is video, but the model reads tracks. Make them with "
                    "`torchspot track`, in the units of its training."
                )
            recording = Conformed(recording, FLOOR, 1)
            self.actors = recording.actors
        elif isinstance(recording, Footage):
            positions = recording.positions()
            self._tracks, self.actors = located(positions, recording), positions.actors
            self._windows = [Windows(view, first_image(recording).shape, recording.name)]
        elif recording.kind != "video":
            raise InputError(
                f"{recording.name} is no video, but the model reads video. Give the video, and its "
                "tracks with --tracks or in a column 'tracks'."
            )
        elif isinstance(recording, Corrected):
            shape = first_image(recording).shape
            self._windows = [Windows(view, shape, recording.name, recording.corrections)]
            self.actors = self._windows[0].actors
        else:
            self.actors = view.actors
        self.name = recording.name
        return recording

    def push(
        self, frames: Tensor, times: Times, first_frame: int, tracks: Tensor | None = None
    ) -> Iterable[Measured]:
        """With images, `tracks` are their positions if those are known."""
        frames, view = frames.to(self.device), self.frontend.view
        if view is None:
            positions = self._by_actor(frames)[..., :2].float().transpose(1, 2).flatten(0, 1)
            return [self._checked(Measured(positions, times, first_frame))]
        if self._tracks is not None:
            rows = torch.arange(first_frame, first_frame + len(times))
            tracks = self._tracks[None, rows.clamp_max(len(self._tracks) - 1)]
            tracks = tracks if self.actors else tracks[:, :, 0]
        tracks = None if tracks is None else self._by_actor(tracks)
        if view.calibrated and (tracks is None or tracks.shape[-1] < 4):
            raise InputError(
                f"{self.name}: the model needs tracks in metres with image_x and image_y. Make "
                "them with `torchspot track --court`, and give them with --tracks."
            )
        uneven = tracks is not None and tracks.shape[:2] != frames.shape[:2]
        if uneven or self._has_tracks == (tracks is None):
            raise InputError(f"{self.name}: give a row of tracks with every frame, or with none.")
        self._has_tracks = tracks is not None
        if not self._windows:
            shape = image_shape(frames[0], self.name)
            self._windows = [Windows(view, shape, self.name) for _ in frames]
        self.actors = self._windows[0].actors if tracks is None else self.actors
        return self._joined(
            [
                windows.push(frames[n], times, first_frame, None if tracks is None else tracks[n])
                for n, windows in enumerate(self._windows)
            ]
        )

    def flush(self) -> Iterable[Measured]:
        return self._joined([windows.flush() for windows in self._windows])

    def doubts(self) -> list[str]:
        shifted = [doubt for windows in self._windows for doubt in windows.state.scene.doubts()]
        return shifted[:1] or self._missing() or self._astray()

    def _missing(self) -> list[str]:
        view = self.frontend.view
        if view is None or self._has_tracks or not self._frames:
            return []
        if (share := float(self._complete) / self._frames) >= LEAST_SEEN:
            return []
        return [
            f"every player is found in only {share:.0%} of the frames, so hits will be missed. "
            "Film from a fixed camera, and check the tracks with `torchspot track --overlay`."
        ]

    def _astray(self) -> list[str]:
        if not self.frontend.places or isinstance(self._near_and_far, int):
            return []
        (near, far), (x, y, _) = self._near_and_far, self.frontend.places
        far_s = float(far.max()) / self._frames * (self._last_s - self._first_s)
        if (far < near).any() or far_s < ASTRAY_S:
            return []
        remedy = "Give x and y in the same units, along the same axes and from the same corner"
        if self.frontend.view and not self.frontend.view.calibrated:
            remedy = "Film the whole court from about the same place"
        return [
            f"everyone is mostly far from x {x:.3g}, y {y:.3g}, around which the players of "
            f"training were, so hits will be missed. {remedy}."
        ]

    def _by_actor(self, points: Tensor) -> Tensor:
        """Return `(streams, time, actors, 2 or 4)`."""
        lone, flat = points.ndim == 3, checked_points(points.flatten(0, 1), self.name)
        if self.actors is None and not lone and not self._frames and self._has_tracks is None:
            self.actors = [*map(str, range(flat.shape[1]))]
        self.check_actors(flat.shape[1])
        return flat.unflatten(0, points.shape[:2])

    def _joined(self, streams: list[Iterator[Measured]]) -> Iterator[Measured]:
        """Streams wait alike, so their parts cover the same frames."""
        for parts in zip(*streams, strict=True):
            if self.places is not None and parts[0].places is not None:
                self.places.append(parts[0].places)
            values = torch.cat([part.values for part in parts])
            if not (self.frontend.view and self.frontend.view.swings):
                pixels = values[..., 2:].nan_to_num().round()
                pixels = ring_harmonics(pixels.sqrt()) if self.frontend.has_rings else pixels
                values = torch.cat([values[..., :2], pixels], -1)
            yield self._checked(parts[0]._replace(values=values))

    def _checked(self, part: Measured) -> Measured:
        """Compare positions with those of training."""
        values = part.values.nan_to_num(math.nan, math.nan, math.nan)
        if torch.compiler.is_compiling():  # A graph has no values to judge.
            return part._replace(values=values)
        self._frames += len(part.times)
        self._first_s, self._last_s = min(self._first_s, part.times[0]), part.times[-1]
        if view := self.frontend.view:
            found = values[..., 0].isfinite().unflatten(0, (len(self._windows), -1)).sum(1)
            self._complete += (found >= view.players).sum(1).max()
        if self.frontend.places:
            x, y, spread = self.frontend.places
            away = torch.hypot(values[..., 0] - x, values[..., 1] - y) / spread
            self._near_and_far += torch.stack([away <= ASTRAY, away > ASTRAY]).sum(-1)
        if (reach := self.frontend.reach) and self._odd_frames >= 0:
            reaches = values[..., :2].norm(dim=-1).nanmean(0)
            reaches = reaches[reaches.isfinite()][: UNIT_FRAMES - self._odd_frames]
            alike = (reaches.clamp_min(LEAST_REACH) / reach).log().abs() < math.log(UNIT_FACTOR)
            odd_frames = -1 if alike.any() else self._odd_frames + len(reaches)
            if odd_frames == UNIT_FRAMES:
                raise InputError(
                    f"x and y lie about {reaches[-1]:.3g} from the origin, but in training about "
                    f"{reach:.3g}. Give tracks in the same units: metres, or pixels."
                )
            self._odd_frames = odd_frames
        return part._replace(values=values)


def _count_players(recording: Recording, events: Sequence[Event]) -> int:
    """Count who hits. In video alone a name is the tracker's number, which implies the lower."""
    names = {event.actor for event in events if event.actor and not event.is_marker}
    if not names:
        return len(recording.given_tracks.actors or [None]) if recording.given_tracks else 2
    numbers = [int(name) for name in names if name.isdecimal()]
    return max([len(names), *numbers]) if recording.given_tracks is None else len(names)
