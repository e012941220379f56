"""Reading ELAN's annotation documents (EAF 3.0)."""

import re
from math import isfinite, nan
from pathlib import PurePosixPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from torchspot.errors import InputError
from torchspot.io.labels.source import LabelSource
from torchspot.io.labels.types import Label, Labels, stacked

UNIT_S = {
    "milliseconds": 1e-3,
    "PAL-frames": 1 / 25,
    "PAL-50-frames": 1 / 50,
    "NTSC-frames": 1001 / 30000,
}

IN_LAYER = " in layer "
"""A tier's type names its layer, so that an annotation added to the tier lies there too."""


def read(source: LabelSource) -> Labels:
    """Read the chosen tiers, or else all that have no parent."""
    source.clock, source.overlap_remedy = "player", "choose among the tiers with --tiers"
    document = _Document(source)
    tiers = document.chosen_tiers()
    people = {t.get("PARTICIPANT", "").casefold() for t in tiers if not _is_type(t, "actor")} - {""}
    labels = [Label("header", document.file)]
    for tier in tiers:
        name, person = tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "")
        is_actor = _is_type(tier, "actor") or len(people) > 1
        actor, subject = (person, "") if is_actor else ("", person)
        annotations = tier.findall("ANNOTATION/*")
        texts = [_value(one) or document.children.get((_id(one), False), "") for one in annotations]
        texts = texts if any(texts) else [name] * len(texts)
        for annotation, text in zip(annotations, texts, strict=True):
            place = f"tier '{name}', annotation {_id(annotation)}"
            start, stop = document.span(annotation, place)
            confidence = document.number(document.children.get((_id(annotation), True)), place)
            label = Label(place, document.file, text, actor, subject, start_s=start, stop_s=stop)
            labels.append(label._replace(confidence=confidence, layer=_kind_and_layer(tier)[1]))
    return stacked(labels)


class _Document:
    """A parsed file, with its recording and the links between its annotations."""

    def __init__(self, source: LabelSource) -> None:
        self.source, self.root = source, _parse(source)
        header = self.root.find("HEADER")
        if self.root.tag != "ANNOTATION_DOCUMENT" or header is None:
            raise InputError(f"{source.path} is no ELAN document. Give an .eaf file.")
        unit = header.get("TIME_UNITS", "milliseconds")
        if unit not in UNIT_S:
            raise source.error("header", f"counts time in '{unit}'. Save it in milliseconds.")
        self.unit = UNIT_S[unit]
        medium = self._medium(header)
        self.file = source.recording(*_names(medium), source.path.stem)
        self.origin = self.number(medium.get("TIME_ORIGIN", "0"), "header")
        self.slots = {
            slot.get("TIME_SLOT_ID"): slot.get("TIME_VALUE") for slot in self.root.iter("TIME_SLOT")
        }
        self.annotations = {_id(one): one for one in self.root.iterfind("TIER/ANNOTATION/*")}
        # The first value that refers to each annotation, with confidences kept apart.
        self.children = {
            (one.get("ANNOTATION_REF"), _is_type(tier, "confidence")): _value(one)
            for tier in reversed(self.root.findall("TIER"))
            for one in tier.iter("REF_ANNOTATION")
            if _value(one)
        }

    def chosen_tiers(self) -> list[Element]:
        tiers = {tier.get("TIER_ID", ""): tier for tier in self.root.iterfind("TIER")}
        names = self.source.options.tier_names
        if missing := [name for name in names if name not in tiers]:
            raise InputError(
                f"{self.source.path} has no tier '{missing[0]}'. Choose from {', '.join(tiers)}."
            )
        names = names or tuple(name for name, tier in tiers.items() if not tier.get("PARENT_REF"))
        return [tiers[name] for name in names if len(tiers[name])]

    def span(self, annotation: Element, place: str) -> list[float]:
        """Return an annotation's start and stop on the clock of the medium."""
        for _ in range(100):  # Far deeper than tiers nest, and no trap if references go round.
            annotation = self.annotations.get(annotation.get("ANNOTATION_REF", "?"), annotation)
            if annotation.tag != "REF_ANNOTATION":
                break
        times = [self.slots.get(annotation.get(f"TIME_SLOT_REF{side}")) for side in (1, 2)]
        if None in times:
            raise self.source.error(place, "has no time. Align it, or choose other --tiers.")
        return [(self.number(time, place) + self.origin) * self.unit for time in times]

    def number(self, text: str | None, place: str) -> float:
        if text is None:
            return nan
        if not re.fullmatch(r"\s*-?\d+(\.\d+)?(e-\d+)?\s*", text) or not isfinite(float(text)):
            raise self.source.error(place, f"'{text:.40}' is no number. Correct it.")
        return float(text)

    def _medium(self, header: Element) -> Element:
        """Return the medium given as the recording, or else the first that is not only sound."""
        given = self.source.options.recording

        def rank(medium: Element) -> tuple[bool, bool]:
            named = given and given.name in (PurePosixPath(name).name for name in _names(medium))
            return not named, medium.get("MIME_TYPE", "").startswith("audio")

        return min(header.iterfind("MEDIA_DESCRIPTOR"), key=rank, default=Element("none"))


def _parse(source: LabelSource) -> Element:
    def refuse(*_: object) -> None:
        raise expat.ExpatError("it has a DOCTYPE, whose entities could expand without bound")

    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    content = source.content
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(
            f"{source.path} cannot be read: {error}. Save it again in ELAN."
        ) from error
    return builder.close()


def _names(medium: Element) -> list[str]:
    """Return the paths that a medium's addresses may mean. ELAN leaves them unquoted."""
    if medium.get("MIME_TYPE", "").startswith("audio"):
        medium = Element("sound", {key: url.rpartition(".")[0] for key, url in medium.items()})
    urls = [medium.get(key, "") for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL")]
    paths = [re.sub(r"^file:(/+(?=[A-Za-z]:|\.)|//(?=/))?", "", url) for url in urls]
    return [*paths, *map(unquote, paths)]


def _is_type(tier: Element, name: str) -> bool:
    return _kind_and_layer(tier)[0] == name


def _kind_and_layer(tier: Element) -> tuple[str, str]:
    kind, _, layer = tier.get("LINGUISTIC_TYPE_REF", "").partition(IN_LAYER)
    return kind, layer


def _id(annotation: Element) -> str:
    return annotation.get("ANNOTATION_ID", "")


def _value(annotation: Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "").strip()
