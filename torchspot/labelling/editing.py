"""What marking, deleting and checking mean for a recording's rows, such that the table trains."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchspot.errors import InputError, listed
from torchspot.events import IGNORE, LABELLED, Event
from torchspot.io.labels.checks import MARKERS
from torchspot.io.tables.cells import composed
from torchspot.labelling.spans import Span, joined, outside, shared, sparing
from torchspot.labelling.table import LabelTable, Row
from torchspot.layers import BOUNDARY_FRAMES, BOUNDARY_SHARE, instant_labels, label_layers

INSTANT_S = 0.1
"""Marking an instant checks this much on either side of it."""


def checked_spans(events: Sequence[Event] | None, frames: int, actor: str | None) -> list[Span]:
    """Return the frames that are checked for an actor. `events` are None if nothing lists them."""
    spans = [event for event in events or () if event.label == LABELLED]
    if events is not None and not spans:
        return [(0, frames - 1)]
    return joined(event.span for event in spans if event.actor in (None, actor))


class Editor:
    """Changes one recording's rows. `actors` are those that it tells apart."""

    def __init__(self, table: LabelTable, file: Path, actors: Sequence[str]) -> None:
        self._table, self._file, self._actors = table, file, actors
        self._timeline = table.timelines[file]
        self._frames = self._timeline.frames or 0

    def mark(
        self, event: Event, replaced: Event | None = None, spared: Sequence[Span] = ()
    ) -> Event:
        """Add an event, or put it in the place of another, and return it as it was stored.

        Its frames become checked, but for the `spared` ones, which may hold events of other layers.
        """
        row = self._row_of(replaced) if replaced else None
        event = self._apart(self._named(event, row), row)
        was_listed = bool(self._rows)
        if row:
            self._table.alter(row, event)
        else:
            self._table.put(self._file, [event])
        self._add_spans(sparing(self.reach(event), spared), self._whose(event.actor), was_listed)
        return event

    def delete(self, event: Event) -> None:
        """Remove an event. Its frames stay checked, and so become background."""
        row = self._row_of(event)
        self._table.put(self._file, [None] * (len(self._rows) == 1), [row])

    def check(self, spans: Sequence[Span], actor: str | None) -> None:
        """Say that all events in these frames are marked."""
        self._add_spans([*map(self._inside, spans)], self._whose(actor), bool(self._rows))

    def uncheck(self, span: Span) -> None:
        """Say that nobody has looked at these frames, other than at their events."""
        events = [row.event for row in self._rows if row.event and not row.event.is_marker]
        hole = outside(self._inside(span), joined(map(self.reach, events)))
        rows = [row for row in self._rows if row.event and row.event.label == LABELLED]
        markers = [row.event for row in rows if row.event]
        if self._rows and not rows:
            markers = [Event(LABELLED, 0, self._frames - 1)]
        touched = [one for one in markers if outside(one.span, hole) != [one.span]]
        parts = [
            Event(LABELLED, *part, actor=one.actor)
            for one in touched
            for part in outside(one.span, hole)
        ]
        # A recording that is listed with no span would count as wholly checked.
        if not parts and len(touched) == len(markers):
            others = (row.event for row in self._rows if row.event and row not in rows)
            parts = [Event(LABELLED, *part) for part in joined(one.span for one in others)]
        is_left = parts or len(touched) < len(markers)
        gone = [row for row in rows if row.event in touched] if is_left else self._rows
        self._table.put(self._file, parts, gone)

    def reach(self, event: Event) -> Span:
        """Return the frames that one must have seen to mark an event."""
        margin = round(INSTANT_S / self._timeline.step) * (event.length == 1)
        return max(0, event.start_frame - margin), min(self._frames - 1, event.end_frame + margin)

    @property
    def _rows(self) -> list[Row]:
        return self._table.sheet.by_file.get(self._file, [])

    def _whose(self, actor: str | None) -> str | None:
        return actor if len(self._actors) > 1 else None

    def _inside(self, span: Span) -> Span:
        if not 0 <= span[0] <= span[1] < self._frames:
            raise InputError(
                f"Frames {span[0]} to {span[1]} are no span within frames 0 to {self._frames - 1}."
            )
        return span

    def _row_of(self, event: Event) -> Row:
        for row in self._rows:
            if row.event and row.event.claim == event.claim and not event.is_marker:
                return row
        raise InputError("That event is no longer in the table. It was changed elsewhere.")

    def _add_spans(self, spans: Sequence[Span], actor: str | None, was_listed: bool) -> None:
        """Add what is not yet checked, joined to the spans that this process wrote."""
        events = self._table.sheet.events[self._file] if was_listed else None
        known = checked_spans(events, self._frames, actor)
        if not (spans := [span for span in spans if outside(span, known)]):
            return
        touched = [
            row
            for row in self._rows
            if row.is_new and row.event and row.event.label == LABELLED
            if actor in (None, row.event.actor)
            if any(_joins(row.event, span, actor) for span in spans)
        ]
        spans = joined([*spans, *(row.event.span for row in touched if row.event)])
        self._table.put(self._file, [Event(LABELLED, *s, actor=actor) for s in spans], touched)

    def _named(self, event: Event, row: Row | None) -> Event:
        """Return an event with the names that reading the table will give, or refuse them."""
        self._inside(event.span)
        label, actor = (composed(" ".join((x or "").split())) for x in (event.label, event.actor))
        if not label or label.casefold() in MARKERS or not (label + actor).isprintable():
            raise InputError(f"Give the event a name, other than {LABELLED} and {IGNORE}.")
        if actor not in self._actors and (len(self._actors) > 1 or (actor and self._actors)):
            raise InputError(f"Say who does it: one of {listed(self._actors, 20)}.")
        rows = self._table.sheet.rows
        alike = [r.event for r in rows if r is not row and r.event and r.event.label == label]
        if alike and (are_instants := label in instant_labels([alike])) != (event.length == 1):
            kinds = ("instants", "an interval") if are_instants else ("intervals", "an instant")
            raise InputError(
                f"The other events named {label} are {kinds[0]}, but this is {kinds[1]}. "
                "Give it another name."
            )
        kept = row.event if row and row.event and row.event.label == label else None
        layer = next((one.layer for one in (*alike, kept) if one and one.layer), None)
        return Event(label, *event.span, actor=actor or None, layer=layer)

    def _apart(self, event: Event, row: Row | None) -> Event:
        """Trim an event that only touches a neighbour, and give one that overlaps it a layer."""
        others = [r.event for r in self._rows if r is not row and r.event and not r.event.is_marker]
        for other in others:
            common = shared(event.span, other.span)
            if not common or (len(self._actors) != 1 and other.actor != event.actor):
                continue
            is_same = other.label == event.label
            if not is_same and (
                1 in (event.length, other.length) or self._are_layered(event, other, row)
            ):
                continue
            shorter = min(event.length, other.length)
            if common < shorter and common <= max(BOUNDARY_FRAMES, BOUNDARY_SHARE * shorter):
                ((start, end),) = outside(event.span, [other.span])
                if start < end:
                    event = replace(event, start_frame=start, end_frame=end)
                    continue
            if is_same or event.layer:
                raise InputError(
                    f"It would overlap {other.label} at frames {other.start_frame} to "
                    f"{other.end_frame}. Change that one first."
                )
            event = replace(event, layer=event.label)
        return event

    def _are_layered(self, event: Event, other: Event, row: Row | None) -> bool:
        """Whether two labels lie in different layers already."""
        recordings = [
            [one.event for one in rows if one.event and one is not row]
            for rows in self._table.sheet.by_file.values()
        ]
        layers = label_layers([*recordings, [event]])
        return layers[event.label] != layers[other.label]


def _joins(marker: Event, span: Span, actor: str | None) -> bool:
    """Whether a marker becomes part of a span: it touches it, or for one actor lies within."""
    if marker.actor == actor:
        return shared(marker.span, (span[0] - 1, span[1] + 1)) > 0
    return shared(marker.span, span) == marker.length
