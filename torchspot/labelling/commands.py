"""What the page may ask to be changed."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.labelling.session import Session
from torchspot.labelling.suggestions import Suggestion
from torchspot.labelling.worker import Worker

Name = Annotated[str, Field(max_length=200)]
Span = tuple[NonNegativeInt, NonNegativeInt]


class Bar(BaseModel):
    """An event as the page has it. It is known by what it says, so no tab can mean another."""

    label: Name
    start: NonNegativeInt
    end: NonNegativeInt
    actor: Name | None = None

    @property
    def event(self) -> Event:
        return Event(self.label, self.start, self.end, actor=self.actor)


def bar_of(event: Event) -> dict[str, Any]:
    """Return what `Bar` reads, and the confidence."""
    bounds = {"start": event.start_frame, "end": event.end_frame}
    score = event.confidence and round(event.confidence, 2)
    return {"label": event.label, "actor": event.actor, "score": score} | bounds


class Command(BaseModel):
    """`event` is what is to be there, and `old` what was there or was suggested."""

    do: Literal[
        "mark",
        "delete",
        "check",
        "uncheck",
        "answer",
        "skip",
        "undo",
        "redo",
        "save",
        "follow",
        "ends",
        "numbers",
    ]
    recording: NonNegativeInt = 0
    event: Bar | None = None
    old: Bar | None = None
    spans: list[Span] = []

    def run(self, session: Session, worker: Worker) -> dict[str, Any]:
        """Carry it out, and return any event as it was stored, or the place of an undone change."""
        event, old = (bar.event if bar else None for bar in (self.event, self.old))
        number, stored, place = self.recording, None, None
        match self.do:
            case _ if number >= len(session.recordings):
                raise InputError("There is no such recording.")
            case "mark" if event:
                stored = session.mark(number, event, old)
            case "delete" if old:
                session.delete(number, old)
            case "check" | "uncheck" if len(self.spans) == 1:
                session.check(number, self.spans[0], self.do == "check")
            case "answer":
                stored = session.answer(Suggestion(number, old, self.spans), event)
            case "skip":
                session.skip(Suggestion(number, old, self.spans))
            case "undo" | "redo":
                place = session.step(back=self.do == "undo")
            case "save":
                worker.wants_model = True
            case "follow" if session.recordings[number].kind == "video":
                worker.wants_players = not worker.places
            case "ends" | "numbers" if session.may_rename_players:
                session.names_ends = self.do == "ends"
            case "ends" | "numbers":
                raise InputError("The players have their names already.")
            case _:
                raise InputError(f"The command {self.do} lacks a part.")
        worker.wake()
        return {"event": stored and bar_of(stored), "place": place}
