"""The one way from the labels of any format to checked events."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from torchspot.errors import InputError, warn
from torchspot.events import IGNORE, LABELLED, Event
from torchspot.io.labels.clocks import Timed, count_from_first_frame
from torchspot.io.labels.source import LabelSource, place_name
from torchspot.io.labels.timeline import ROUNDING_S, Timeline
from torchspot.io.labels.types import LabelledFile, Labels
from torchspot.io.paths import canonical, exists
from torchspot.io.tables.cells import composed
from torchspot.layers import instant_labels, label_layers, stray_overlap
from torchspot.lazy import pd

MARKERS = {LABELLED: LABELLED, "_labeled": LABELLED, IGNORE: IGNORE}
NAMES = ("label", "actor", "layer", "subject")
POSITIONS = ("start_frame", "end_frame", "start_s", "end_s", "stop_s")
OVERHANG_S = 0.05
"""How far a span may run past the end, as a labelling tool's last frame can."""


class Checked(NamedTuple):
    """A recording's events, with the file and the place that each came from."""

    file: LabelledFile
    source: LabelSource
    places: Sequence[int | str]


def checked_files(source: LabelSource, labels: Labels) -> list[Checked]:
    """Place labels on their recordings' frames, or name the first that is wrong."""
    names = {field: _mapped(labels[field], composed) for field in NAMES}
    names["label"] = _mapped(names["label"], lambda text: MARKERS.get(text.casefold(), text))
    everything = _Checker(source, labels | names)
    everything.ignore_blanks()
    everything.unite_people()
    groups = pd.Series(labels["file"]).groupby(labels["file"], sort=False).indices.values()
    parts = [everything.take(rows) for rows in sorted(groups, key=lambda rows: rows[0])]
    timed = [part.timed_labels() for part in parts]
    count_from_first_frame(source, timed)
    return [part.checked(*one) for part, one in zip(parts, timed, strict=True)]


def check_overlaps(files: Sequence[Checked], given: Mapping[str, str] | None) -> None:
    """Name the first event that overlaps another in its layer. `given` are the user's layers."""
    recordings = [checked.file.events for checked in files]
    instants = instant_labels(recordings)
    try:
        layers = label_layers(recordings, given, instants)
    except InputError as error:
        raise InputError(f"{files[0].source.path}: {error}") from error
    for (_, source, places), events in zip(files, recordings, strict=True):
        if pair := stray_overlap(events, layers, instants):
            first, second = (events[position] for position in pair)
            remedy = (
                f"Mend their bounds. If {first.label!r} and {second.label!r} may overlap, give "
                f"them different layers in the setting 'layers', or {source.overlap_remedy}."
            )
            raise source.error(
                places[pair[1]],
                f"overlaps {place_name(places[pair[0]])}, which includes frame "
                f"{second.start_frame}. "
                + (remedy if first.label != second.label else "Join them, or remove one."),
            )


class _Checker:
    """Labels with the checks on those of one recording."""

    def __init__(self, source: LabelSource, fields: Labels) -> None:
        self.source, self.fields = source, fields

    def __getitem__(self, field: str) -> np.ndarray:
        return self.fields[field]

    def take(self, rows: Any) -> "_Checker":
        return _Checker(self.source, {field: values[rows] for field, values in self.fields.items()})

    def refuse(self, wrong: np.ndarray, problem: str | Callable[[int], str]) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            text = problem if isinstance(problem, str) else problem(row)
            raise self.source.error(self["place"][row], text)

    def ignore_blanks(self) -> None:
        """Take out the spans that were drawn in a tool but never named, unless none was named."""
        blank = (self["label"] == "") & ~np.isnan(self["stop_s"])
        if blank.any() and (self["label"] != "").any():
            first, more = blank.argmax(), int(blank.sum()) - 1
            warn(
                f"{self.source.path}, {place_name(self['place'][first])}: the span at "
                f"{self['start_s'][first]:g} s has no label{f', like {more} more' * bool(more)}. "
                "It counts neither in training nor in scoring until you name or delete it."
            )
            self["label"][blank] = IGNORE

    def unite_people(self) -> None:
        """Give the commonest spelling to a subject, and within a recording to an actor."""
        for field, scope in (("subject", ""), ("actor", self["file"])):
            keys = Counter(name.casefold() for name in set(self[field]))
            if alike := sorted(repr(x) for x in set(self[field]) if keys[x.casefold()] > 1):
                warn(
                    f"{self.source.path}: the {field}s {', '.join(alike)} differ only in letter "
                    f"case, so{' within a recording' * (field == 'actor')} they are taken as one "
                    "person. If they are not, give them other names."
                )
                rows = pd.DataFrame({"name": self[field], "scope": scope})
                people = rows.groupby(["scope", _mapped(self[field], str.casefold)])["name"]
                self.fields[field] = people.transform(mode).to_numpy(object)

    def subject(self) -> str | None:
        remedy = "Give a file one subject, and tell people within it apart by actor."
        return self._shared("subject", "another subject", remedy)

    def tracks(self) -> Path | None:
        if (name := self._shared("tracks", "other tracks", "Give a file one table.")) is None:
            return None
        path = canonical(self.source.path.parent / name.replace("\\", "/"))
        if self.source.check is True and not exists(path):
            self.refuse(self["tracks"] != "", f"the tracks {path} do not exist. Correct the name.")
        return path

    def _shared(self, field: str, other: str, remedy: str) -> str | None:
        """Return the one value that the rows give a field, if any gives one."""
        named = self[field] != ""
        first = named.argmax()
        self.refuse(
            named & (self[field] != self[field][first]),
            f"gives its file {other} than {place_name(self['place'][first])}. {remedy}",
        )
        return self[field][first] or None

    def timed_labels(self) -> Timed:
        """Return the rows that have a label, and the timeline that they need or are held to."""
        known = {field: ~np.isnan(self[field]) for field in POSITIONS}
        named = self["label"] != ""
        self.refuse(
            ~named & np.any([*known.values()], 0),
            "has a time but no label. Fill in the label, or clear the time.",
        )
        end = known["end_frame"] | known["end_s"] | known["stop_s"]
        for side, given in (("start", known["start_frame"] | known["start_s"]), ("end", end)):
            self.refuse(
                named & ~given, f"has no {side}. Fill it in; an instant ends where it starts."
            )
        self.refuse(
            (self["confidence"] < 0) | (self["confidence"] > 1),
            lambda row: f"has a confidence of {self['confidence'][row]:g}. Give one from 0 to 1.",
        )
        file, place = self["file"][0], self["place"][0]
        in_seconds = named & ~(known["start_frame"] & known["end_frame"])
        if in_seconds.any():
            timeline = self.source.timeline(file, place)
        else:
            timeline = self.source.timeline_to_check(file, place)
        if not timeline.timed:
            cause = "cannot be found" if timeline.frames is None else "carries no time"
            self.refuse(in_seconds, f"gives seconds, but {file} {cause}. Give --fps.")
        return Timed(self.take(named).fields, timeline)

    def checked(self, fields: Labels, timeline: Timeline) -> Checked:
        """Return the recording with the events of its `timed_labels`."""
        file, labels = self["file"][0], _Checker(self.source, fields)
        labels.place(timeline, Path(file).name)
        labels = labels.take(np.lexsort((labels["end_frame"], labels["start_frame"])))
        labels.separate()
        found = LabelledFile(Path(file), labels.as_events(timeline), self.subject(), self.tracks())
        return Checked(found, self.source, labels["place"].tolist())

    def place(self, timeline: Timeline, name: str) -> None:
        """Fill in the frames that are given as seconds."""
        backwards = self["start_s"] > np.fmin(self["end_s"], self["stop_s"])
        self.fields["rounded"] = np.isnan(self["end_frame"])
        self._place_side("start", timeline, name)
        self._place_side("end", timeline, name)
        if timeline.timed:
            self._check_seconds(self["stop_s"], timeline, name, OVERHANG_S)
            last = np.maximum(timeline.last_before(self["stop_s"]), self["start_frame"])
            self.fields["end_frame"] = np.fmax(self["end_frame"], last)
        self.refuse(
            backwards | (self["end_frame"] < self["start_frame"]),
            "ends before it starts. Swap or correct the two.",
        )

    def separate(self) -> None:
        """Give the later of two spans that only touch in seconds the frame that both round to."""
        start, end = self["start_frame"], self["end_frame"]
        spans = (end > start) & (self["label"] != LABELLED) & (self["label"] != IGNORE)
        if not (rows := np.flatnonzero(spans & self["rounded"] & np.isin(end, start[spans]))).size:
            return
        starts = pd.Series(self["start_s"][spans]).groupby([self["actor"][spans], start[spans]])
        following = starts.max().reindex([self["actor"][rows], end[rows]]).to_numpy()
        end[rows[self["end_s"][rows] <= following]] -= 1

    def as_events(self, timeline: Timeline) -> list[Event]:
        start, end = self["start_frame"].astype(int), self["end_frame"].astype(int)
        fields = [
            self["label"].tolist(),
            start.tolist(),
            end.tolist(),
            _optional(self["confidence"]),
            [actor or None for actor in self["actor"]],
            _optional(timeline.seconds(start) if timeline.timed else self["start_s"]),
            _optional(timeline.seconds(end) if timeline.timed else self["end_s"]),
            _optional(self["emitted_frame"], int),
            _optional(self["emitted_s"]),
            [layer or None for layer in self["layer"]],
        ]
        return list(map(Event, *fields))

    def _place_side(self, side: str, timeline: Timeline, name: str) -> None:
        frames, seconds = self[f"{side}_frame"], self[f"{side}_s"]
        self.refuse(
            frames >= (1e15 if timeline.frames is None else timeline.frames),
            lambda row: (
                f"frame {frames[row]:.0f} is past the end of {name}, which has "
                f"{timeline.frames or 'fewer'} frames. Count from 0 and include the end."
            ),
        )
        if not timeline.timed:
            return
        self._check_seconds(seconds, timeline, name, ROUNDING_S)
        nearest = timeline.nearest(seconds)
        self.refuse(
            timeline.disagree(frames, seconds),
            lambda row: (
                f"the {side} is frame {frames[row]:.0f}, but {seconds[row]:g} s is frame "
                f"{nearest[row]:.0f} of {name}. Correct or clear one of the two, or check --fps."
            ),
        )
        self.fields[f"{side}_frame"] = np.where(np.isnan(frames), nearest, frames)

    def _check_seconds(
        self, seconds: np.ndarray, timeline: Timeline, name: str, slack: float
    ) -> None:
        remedy = "Count from its first frame."
        self.refuse(
            seconds < 0, lambda row: f"{seconds[row]:g} s is before the start of {name}. {remedy}"
        )
        self.refuse(
            seconds > (-1 if timeline.frames == 0 else timeline.duration + slack),
            lambda row: (
                f"{seconds[row]:g} s is past the end of {name}, which lasts "
                f"{timeline.duration:g} s. {remedy}"
            ),
        )


def _mapped(texts: np.ndarray, change: Callable[[str], str]) -> np.ndarray:
    codes, distinct = pd.factorize(texts)
    return np.array([change(text) for text in distinct], object)[codes]


def _optional(values: np.ndarray, kind: type = float) -> list[Any]:
    """Return a list with None for NaN."""
    return np.where(np.isnan(values), np.array(None), np.nan_to_num(values).astype(kind)).tolist()
