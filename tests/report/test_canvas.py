import numpy as np

from torchspot.events import Event, Ongoing
from torchspot.report.canvas import EVENT, PANEL, PIXELS_A_SECOND, Canvas
from torchspot.report.images import Picture
from torchspot.report.sights import Sight

TIMES = np.arange(300) / 10


def drawn(canvas, time):
    return canvas.drawn(Sight(), Picture(0, time, np.zeros((33, 77, 3), np.uint8)))[1]


def test_a_peak_slides_through_the_panel_at_its_own_time():
    canvas = Canvas(0.5)
    for times in np.split(TIMES, 6):
        canvas.add_curves(times, {("a", None): 1.0 * (times == 10)})
    for time in (0, 9.5, 10.5, 11.25, 13.9, 14.5):
        panel = drawn(canvas, time)[:, -PANEL:].astype(int)
        blue = np.flatnonzero((panel[:8, :, 2] > panel[:8, :, 0] + 60).any(0))
        if 10 < time < 14:
            assert abs(blue.mean() - (PANEL - (time - 10) * PIXELS_A_SECOND)) < 2
        else:
            assert not len(blue)


def test_a_long_state_shows_before_it_is_final():
    canvas = Canvas(0.5)
    canvas.add_curves(TIMES, {("lie", None): 0 * TIMES})
    canvas.add_events([], [Ongoing("lie", None, 20, 2.0, 1.0, 0.9)])
    framed = [tuple(drawn(canvas, time)[1, 300]) == EVENT for time in (1, 2)]
    canvas.add_events([Event("lie", 20, 200, 0.9, None, 2.0, 20.0)])
    framed += [tuple(drawn(canvas, time)[1, 300]) == EVENT for time in (15, 20.4, 21)]
    assert framed == [False, True, True, True, False]
