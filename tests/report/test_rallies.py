import numpy as np

from torchspot import Event
from torchspot.io.tables.cells import table_text
from torchspot.report.rallies import rally_table

EDGES = np.arange(301) / 10


def hits(*rows):
    return [Event("hit", frame, frame, actor=actor) for frame, actor in rows]


def test_a_pause_ends_a_rally_and_names_stay_text():
    events = hits((200, "Bo"), (10, "=Ann"), (20, "Bo"), (55, "=Ann"), (210, None))
    assert table_text(rally_table([*events, Event("_ignore", 60, 190)], EDGES)).splitlines() == [
        "rally,start_frame,end_frame,start_s,duration_s,hits,first,last,hits_=Ann,hits_Bo",
        "1,10,55,1.0,4.5,3,'=Ann,'=Ann,2,1",
        "2,200,210,20.0,1.0,2,Bo,,0,1",
    ]


def test_hits_by_nobody_and_no_hits_make_a_table_too():
    assert rally_table(hits((10, None), (40, None)), EDGES, pause_s=2).hits.tolist() == [1, 1]
    assert rally_table([], EDGES).empty
