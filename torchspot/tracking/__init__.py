"""Following people in the video of a fixed camera."""

from torchspot.tracking.background import estimate_background
from torchspot.tracking.calibration import Calibration
from torchspot.tracking.state import TrackerState
from torchspot.tracking.tracker import Tracker, track
from torchspot.tracking.tracks import Correction, Doubt, Tracks

__all__ = [
    "Calibration",
    "Correction",
    "Doubt",
    "Tracker",
    "TrackerState",
    "Tracks",
    "estimate_background",
    "track",
]
