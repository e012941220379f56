"""Writing ELAN's annotation documents (EAF 3.0)."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from torchspot.errors import InputError
from torchspot.events import Event
from torchspot.io.labels.export import Export, milliseconds
from torchspot.io.labels.formats.elan import IN_LAYER
from torchspot.io.paths import canonical

NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}

Lane = list[tuple[Event, int, int]]
"""A tier's events, each with its start and stop in milliseconds."""


def write(exports: Sequence[Export]) -> str:
    """Return a tier for each actor and layer, more where events overlap, with confidences below."""
    [export] = exports
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", SCHEMA, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0")
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    SubElement(
        header,
        "MEDIA_DESCRIPTOR",
        MEDIA_URL="file:///" + canonical(export.file.path).as_posix().lstrip("/"),
        MIME_TYPE=mimetypes.guess_type(export.file.path.name)[0] or "unknown",
        RELATIVE_MEDIA_URL=f"./{export.name}",
    )
    slots, numbers = SubElement(root, "TIME_ORDER"), count(1)
    kinds = ["events", "actor"]
    for index, (actor, layer, lane) in enumerate(_lanes(export), 1):
        name, person = f"{actor or 'events'} {index}", actor or export.file.subject or ""
        kind = ("actor" if actor else "events") + (IN_LAYER + layer if layer else "")
        kinds.append(kind)
        tier = SubElement(root, "TIER", TIER_ID=name, LINGUISTIC_TYPE_REF=kind, PARTICIPANT=person)
        below = Element(
            "TIER", TIER_ID=f"{name} confidence", LINGUISTIC_TYPE_REF="confidence", PARENT_REF=name
        )
        for event, *span in lane:
            ends = {f"TIME_SLOT_REF{side}": f"ts{len(slots) + side}" for side in (1, 2)}
            for slot, time in zip(ends.values(), span, strict=True):
                SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))
            own = f"a{next(numbers)}"
            _annotate(tier, "ALIGNABLE_ANNOTATION", event.label, ANNOTATION_ID=own, **ends)
            if event.confidence is not None:
                text, other = f"{event.confidence:.6g}", f"a{next(numbers)}"
                _annotate(below, "REF_ANNOTATION", text, ANNOTATION_ID=other, ANNOTATION_REF=own)
        root.extend([below] if len(below) else [])
    slots[:] = sorted(slots, key=lambda slot: int(slot.attrib["TIME_VALUE"]))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(next(numbers) - 1)
    for kind in dict.fromkeys(kinds):
        SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=kind, TIME_ALIGNABLE="true")
    link = "Symbolic_Association"
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        LINGUISTIC_TYPE_ID="confidence",
        TIME_ALIGNABLE="false",
        CONSTRAINTS=link,
    )
    SubElement(root, "CONSTRAINT", STEREOTYPE=link, DESCRIPTION="One value for each annotation")
    indent(root)
    text = tostring(root, "unicode").replace("\r", "&#13;")  # A parser would make it a line feed.
    if match := NOT_XML.search(text):
        raise InputError(f"ELAN cannot hold the character {match[0]!r}. Take it out of the names.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _lanes(export: Export) -> list[tuple[str | None, str | None, Lane]]:
    """Group events by actor and layer so that none overlap within a group, as a tier demands."""
    groups: dict[tuple[str | None, str | None, bool], list[Lane]] = defaultdict(list)
    for event, *span in export.spans():
        start, stop = milliseconds(*span)
        group = groups[event.actor, event.layer, event.is_marker]
        if not (lane := next((lane for lane in group if lane[-1][2] <= start), [])):
            group.append(lane)
        lane.append((event, start, stop))
    lanes = [(actor, layer, lane) for (actor, layer, _), group in groups.items() for lane in group]
    return lanes or [(None, None, [])]


def _annotate(tier: Element, tag: str, text: str, **attributes: str) -> None:
    annotation = SubElement(SubElement(tier, "ANNOTATION"), tag, attributes)
    SubElement(annotation, "ANNOTATION_VALUE").text = text
