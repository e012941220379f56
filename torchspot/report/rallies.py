"""Rallies, and the hits of each player in them, as a table."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from torchspot.events import ENDS, Event
from torchspot.io.paths import natural_key
from torchspot.lazy import pd
from torchspot.report.highlights import PAUSE_S, rally_spans

COLUMNS = "start_frame", "end_frame", "start_s", "duration_s", "hits"


def rally_table(
    events: Sequence[Event], edges: np.ndarray, pause_s: float = PAUSE_S
) -> "pd.DataFrame":
    """Return a row for each rally, with who hit first and last, and each player's count.

    `edges` are the times at which the frames begin, and then that at which the last one ends.

    >>> hits = [Event("hit", 5, 5, actor="near"), Event("hit", 15, 15, actor="far")]
    >>> rally_table(hits, np.arange(31) / 10).iloc[:, 4:]
       duration_s  hits     first     last  hits_far_end  hits_near_end
    0         1.0     2  near end  far end             1              1
    """
    events = sorted((e for e in events if not e.is_marker), key=lambda event: event.start_frame)
    spans = np.array([(event.start_frame, event.end_frame + 1) for event in events])
    names = [f"{event.actor} end" if event.actor in ENDS else event.actor for event in events]
    players = sorted(filter(None, set(names)), key=natural_key)
    rows: list[list] = []
    for first, stop in sorted(rally_spans(spans, edges, pause_s).tolist()) if events else ():
        own = names[slice(*spans[:, 0].searchsorted([first, stop]))]
        row = [
            len(rows) + 1,
            first,
            stop - 1,
            edges[first],
            edges[stop - 1] - edges[first],
            len(own),
        ]
        counts = Counter(own)
        rows.append(row + [own[0], own[-1], *(counts[name] for name in players)] * bool(players))
    by_player = ["first", "last", *(f"hits_{name.replace(' ', '_')}" for name in players)]
    return pd.DataFrame(rows, columns=["rally", *COLUMNS, *by_player * bool(players)])
