"""What a column's name suggests. Only its values can confirm it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from torchspot.io.options import TIME_UNITS
from torchspot.io.tables.cells import column_key

UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|millis|(m|milli)sec(ond)?s?",
    "us": "us|[\u00b5\u03bc]s|micros|(u|micro)sec(ond)?s?",
    "ns": "ns|nanos|(n|nano)sec(ond)?s?",
}
LONG_UNITS = {"min": 60.0, "mins": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0}
NO_TIME = re.compile(r"/\(?s|[(\[][mu\u00b5\u03bc]S[)\]]")
_NUMBERED = "s?(_?(id|idx|index|no|nr|num|number|cnt|count|counter|name))?"

# These match a whole `column_key`.
TIME = re.compile(".*(time|stamp|epoc|elapsed|clock|date|utc|unix).*")
BRIEF_TIME = re.compile("t|ts")
TIME_STEP = re.compile(rf"(dt|delta_?t(ime)?|time_?(delta|diff))(_?({'|'.join(UNITS.values())}))?")
CALENDAR = re.compile("(year|month|day|hour|minute)s?")
FRAME = re.compile(rf"(.+_)?frame{_NUMBERED}|fnum|(image|img)_(idx|index|no|nr|num|number)")
SUBFRAME = re.compile(rf"(sub_?frame|(sub_?)?sample){_NUMBERED}")
COUNTER = re.compile(rf"(sample|row|packet|pkt|seq|sequence|){_NUMBERED}|unnamed_0")
TRACK = re.compile(rf"(actor|track(er)?|individual|animal|player){_NUMBERED}")
ACTOR = re.compile(
    rf"(person|face|hand(edness)?|side|subject|object|instance|body|sensor|device){_NUMBERED}"
    rf"|sensor_?type|id|{TRACK.pattern}"
)
SENSORS = re.compile(rf"(.+_)?sensor({_NUMBERED}|_?(type|kind|location|position|placement))")
POINT = re.compile(rf"(landmark|key_?point|joint|node|body_?part|point|marker){_NUMBERED}")
LABEL = re.compile(
    r"(label|class|gesture|activity|annotation|target|participant|user|trial|session|note|comment"
    rf"|remark){_NUMBERED}|{ACTOR.pattern}|"
)
TOTALS = re.compile("(grand )?(totals?|sum|mean|average|summe|gesamt|mittelwert):?", re.I)

CONFIDENCE = re.compile(
    "score|likelihood|vis(ibility)?|conf(idence)?|prob(ability)?|presence|[cpv]"
)
BODY = re.compile("nose|eye|shoulder|elbow|tail|tip|landmark|joint|point|kp|marker|part", re.I)
SENSOR = re.compile(
    r"acc|gyr|mag|imu|sensor|grav|quat|euler|vel|rot|ori|force|ang|[(\[]m?g[)\]]|/s", re.I
)
INERTIAL = re.compile(r"(^|_)(acc(el(erom\w*)?)?|gyr(o\w*)?)(\d|_|$)")
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")

NAMED_SKELETON, PLAIN_SKELETON = {2: 2, 3: 4}, {2: 3, 3: 5}
"""By coordinates, the least points with and without a body's names. Fewer may be worn sensors."""


class Skeleton(NamedTuple):
    """The columns of each point's `channels`. None stands for a confidence that is not given."""

    points: tuple[str, ...]
    channels: tuple[str, ...]
    columns: list[int | None]


def time_unit(name: str) -> float | None:
    """Return the seconds in the unit that a name gives. A rate is none, and nor are microsiemens.

    >>> [time_unit(name) for name in ("Zeit (ms)", "time_min", "x_min", "v (m/s)", "skin (uS)")]
    [0.001, 60.0, None, None, None]
    """
    key = column_key(name)
    if NO_TIME.search(name) or re.search("(^|_)(m|rad|deg|per)_s", key):
        return None
    words = key.removeprefix("s_").split("_") if key != "s" else []
    found = (unit for word in words[::-1] for unit in UNITS if re.fullmatch(UNITS[unit], word))
    if unit := next(found, None):
        return TIME_UNITS[unit]
    return LONG_UNITS.get(words[-1]) if words and TIME.fullmatch(key) else None


def is_of_three_axes(keys: Sequence[str]) -> bool:
    """Return whether a row is one reading of x, y and z, and of no numbered frame."""
    return {"x", "y", "z"} <= set(keys) and not any(map(FRAME.fullmatch, keys))


def point_and_axis(name: str) -> tuple[str, str] | None:
    """Split a name that holds the word x, y or z, or one for a confidence.

    >>> [point_and_axis(name) for name in ("hipL.x", "v12", "NoseY (px)", "ax")]
    [('hipL', 'x'), ('12', 'confidence'), ('Nose', 'y'), None]
    """
    name = re.sub(r"\s*[(\[]\D*[)\]]$", "", name)
    words = list(WORD.finditer(name))[::-1]
    axes = [(word, word[0].lower()) for word in words if word[0] in "xyzXYZ" and len(word[0]) == 1]
    axes += [(word, "confidence") for word in words if CONFIDENCE.fullmatch(word[0].lower())]
    if not axes:
        return None
    word, axis = axes[0]
    parts = (part.strip(" ._-:/") for part in (name[: word.start()], name[word.end() :]))
    return "_".join(filter(None, parts)), axis


def skeleton(header: Sequence[str], columns: Sequence[int], *, long: bool) -> Skeleton | None:
    """Return the points that these columns name, if they are a body's.

    A `long` table has a row for each point, so its columns name one point, which has no name.
    """
    found: dict[str, dict[str, int]] = {}
    is_bare = ("", "x") in map(point_and_axis, header)
    for column in columns if header else ():
        if split := point_and_axis(header[column]):
            point, axis = split
            if not (point or long) and is_bare:  # A header may say x, y, x, y and so on.
                point = str(sum(axis in axes for axes in found.values()))
            found.setdefault(point, {}).setdefault(axis, column)
    found = {point: axes for point, axes in found.items() if {"x", "y"} <= axes.keys()}
    if long:
        found = dict(sorted(found.items(), key=lambda item: len(item[0]))[:1])
    if not found:
        return None
    coordinates = ("x", "y", "z")[: 2 + all("z" in axes for axes in found.values())]
    confident = any("confidence" in axes for axes in found.values())
    used = [header[column] for axes in found.values() for column in axes.values()]
    least = NAMED_SKELETON if any(map(BODY.search, found)) else PLAIN_SKELETON
    is_body = len(found) >= (2 if confident else least[len(coordinates)])
    is_sensor = 2 * sum(bool(SENSOR.search(name)) for name in used) >= len(used)
    if not long and (not is_body or is_sensor or 2 * len(used) < len(columns)):
        return None
    channels = coordinates + ("confidence",) * confident
    return Skeleton((*found,), channels, [axes.get(c) for axes in found.values() for c in channels])
