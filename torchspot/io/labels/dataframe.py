"""Events as a pandas table."""

from collections.abc import Iterable
from dataclasses import fields

import pandas as pd

from torchspot.events import Event
from torchspot.io.labels.export import EVENT_COLUMNS, OPTIONAL_COLUMNS
from torchspot.io.labels.types import LabelledFile

TYPES = dict.fromkeys(("start_s", "end_s", "confidence", "emitted_s"), "float64")
TYPES |= {"start_frame": "Int64", "end_frame": "Int64", "emitted_frame": "Int64"}


def events_table(events: Iterable[Event] | Iterable[LabelledFile]) -> pd.DataFrame:
    """Return a row for each event, with an event table's columns. Labelled files add `file`.

    >>> events_table([Event("wave", 10, 19, 0.9)])
      label  start_frame  end_frame  start_s  end_s  confidence
    0  wave           10         19      NaN    NaN         0.9
    """
    names = [field.name for field in fields(Event)]
    rows = []
    for item in events:
        file, subject, tracks, found = None, None, None, [item]
        if isinstance(item, LabelledFile):
            file, subject, found = str(item.path), item.subject, [*item.events]
            tracks = item.tracks and str(item.tracks)
        rows += [(file, subject, tracks, *(getattr(e, name) for name in names)) for e in found]
    table = pd.DataFrame(rows, columns=["file", "subject", "tracks", *names]).astype(TYPES)
    unused = [name for name in ("file", *OPTIONAL_COLUMNS) if table[name].isna().all()]
    return table[[name for name in EVENT_COLUMNS + OPTIONAL_COLUMNS if name not in unused]]
