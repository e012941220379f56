from io import BytesIO

from torchspot.events import IGNORE, Event
from torchspot.report.timeline import timeline_figure


def test_bars_show_hits_misses_and_false_events_in_seconds():
    truth = [Event("a", 10, 19), Event("b", 30, 39), Event(IGNORE, 80, 99)]
    found = [Event("a", 10, 24), Event("a", 50, 59), Event("a", 85, 90)]
    axes = timeline_figure(truth, found, 10, title="").axes[0]
    bars = {
        (bars.get_label(), *path.get_extents().intervalx)
        for bars in axes.collections
        for path in bars.get_paths()
    }
    assert bars == {
        ("true, matched", 1, 2),
        ("detected, matched", 1, 2.5),
        ("true, missed", 3, 4),
        ("detected, false", 5, 6),
    }


def test_labels_are_not_mathtext():
    broken = r"$\nosuchsymbol$"
    figure = timeline_figure([Event(broken, 5, 5)], [], 10, title=broken)
    figure.savefig(BytesIO())
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [broken]


def test_no_events():
    axes = timeline_figure([], [], 10, title="").axes[0]
    assert not axes.get_yticklabels()
