from io import BytesIO

import numpy as np
import pytest
from matplotlib.font_manager import FontEntry, fontManager, get_font

from torchspot.events import Event
from torchspot.report.style import USUAL_FONT, font_for
from torchspot.report.timeline import timeline_figure

RARE = "の", "ᶁ"
"""DejaVu Sans lacks these, and the STIX font that comes with matplotlib has them."""


@pytest.mark.filterwarnings("error:Glyph")
def test_a_label_that_the_usual_font_lacks_is_drawn_with_another():
    pictures = []
    for label in RARE:
        assert not get_font(font_for(["a"]).fname).get_char_index(ord(label))
        picture = BytesIO()
        timeline_figure([Event(label, 0, 9)], [], 10, title=label).savefig(picture, format="raw")
        pictures.append(np.frombuffer(picture.getvalue(), np.uint8))
    assert (pictures[0] != pictures[1]).any()


def test_the_usual_font_stays_unless_another_has_more():
    assert font_for(["wave", "взмах"]).name == font_for(["\U0010fffd"]).name == USUAL_FONT


def test_a_font_that_was_uninstalled_is_passed_over(monkeypatch, tmp_path):
    gone = FontEntry(str(tmp_path / "gone.ttf"), name="Gone", weight=400)
    monkeypatch.setattr(fontManager, "ttflist", [gone, *fontManager.ttflist])
    assert get_font(font_for(RARE).fname).get_char_index(ord(RARE[0]))
