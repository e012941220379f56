import cv2
import numpy as np
import pytest

from torchspot.errors import InputError
from torchspot.tracking import Calibration
from torchspot.tracking.calibration import BODY_CENTRE_M, project
from torchspot.tracking.courts import COURTS

CORNERS = "front_left", "front_right", "back_left", "back_right"


def seen(places, height=0.0):
    """Project through a 1280 x 720 camera behind the court and above it."""
    points = np.c_[places, np.full(len(places), -height)] - [2.5, 20, -7]
    lens = np.array([[1100, 0, 639.5], [0, 1100, 359.5], [0, 0, 1]])
    return cv2.projectPoints(points, np.array([-1.05, 0, 0.03]), np.zeros(3), lens, None)[0][:, 0]


def marks(*names, court="squash"):
    known = COURTS[court].marks
    return dict(zip(names or known, seen([known[name] for name in names or known]), strict=True))


@pytest.mark.parametrize(
    ("court", "names"),
    [
        ("squash", CORNERS),
        ("squash", ("t", *CORNERS[1:2], *CORNERS[2:], "short_left")),
        ("badminton", ()),
    ],
)
def test_floor_points_and_bodies_map_to_their_places(court, names):
    view = Calibration(court, marks(*names, court=court))
    places = np.random.default_rng(0).uniform(0, 6, (9, 2))
    np.testing.assert_allclose(view.to_court(seen(places)), places, atol=1e-6)
    feet = project(view.body_to_feet((720, 1280)), seen(places, BODY_CENTRE_M))
    np.testing.assert_allclose(feet, places, atol=0.02)


def test_marks_a_pixel_or_two_off_are_accepted():
    rng = np.random.default_rng(0)
    rough = {name: at + rng.normal(0, 1.5, 2) for name, at in marks().items()}
    assert 0 < Calibration("squash", rough).error_m < 0.25


def renamed(*order):
    return dict(zip([CORNERS[index] for index in order], marks(*CORNERS).values(), strict=True))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (marks(*CORNERS[:3]), "four or more"),
        (marks("short_left", "t", "short_right", "front_left"), "one line"),
        (marks(*CORNERS) | {"net": (1, 2)}, "no mark 'net'"),
        (marks(*CORNERS) | {"t": (1, np.nan)}, "Give its pixel"),
        (dict.fromkeys(CORNERS, (5, 5)), "coincide"),
        (renamed(1, 0, 3, 2), "mirrored"),
        (renamed(1, 0, 2, 3), "fit no view"),
        (marks() | {"t": marks()["short_inner_left"]}, "pixel of 't'"),
    ],
)
def test_wrong_marks_are_refused(wrong, message):
    with pytest.raises(InputError, match=f"m.csv: .*{message}"):
        Calibration("squash", wrong, "m.csv")
