"""The skeleton of a right hand and forearm, and where a pose puts it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Pose(NamedTuple):
    """A hand's place, in hand lengths, and its shape. The default lies relaxed, palm down.

    `x` is to the right, `y` away from the body and `z` up. Angles are in radians: `yaw` turns the
    hand to the left, `pitch` raises the fingers and `roll` raises the thumb. `spread` and each
    finger's curl run from 0 to 1.
    """

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    spread: float = 0.35
    thumb: float = 0.3
    forefinger: float = 0.2
    middle: float = 0.22
    ring: float = 0.25
    little: float = 0.25


# A row for each finger from the thumb, in hand lengths and radians.
ROOTS = np.array([[-0.05, 0.05], [-0.05, 0.04], [-0.01, 0.03], [0.03, 0.03], [0.06, 0.04]])
KNUCKLES = np.array([[-0.17, 0.17], [-0.15, 0.5], [-0.04, 0.53], [0.065, 0.5], [0.16, 0.45]])
PHALANGES = np.outer([0.36, 0.42, 0.46, 0.42, 0.33], [0.45, 0.31, 0.24])
HEADINGS = np.array([-0.4, 0.02, 0.0, -0.02, -0.03])
FANNING = np.array([-0.65, -0.3, -0.03, 0.24, 0.55])
FLEXION = np.array([[0.2, 0.5, 0.8]] + 4 * [[1.3, 2.9, 3.9]])
THUMB_SWEEP = np.array([0.35, 1.0, 1.6])
ELBOW = np.array([0.25, -2.2])

_JOINT_RADII = np.array(
    [[0.085, 0.085, 0.062, 0.054, 0.045]] + 4 * [[0.085, 0.07, 0.05, 0.045, 0.038]]
)
RADII = np.vstack(
    [[0.24, 0.125], np.stack([_JOINT_RADII[:, :-1], _JOINT_RADII[:, 1:]], -1).reshape(-1, 2)]
)
"""The thickness at both ends of each bone, `(21, 2)`."""


def bones(poses: Array) -> Array:
    """Return both ends of the forearm and of each finger's four bones.

    `poses` is `(time, len(Pose()))` and the result `(time, 21, 2, 3)`, in hand lengths.
    """
    wrist, (yaw, pitch, roll, spread), curls = poses[:, :3], poses[:, 3:7].T, poses[:, 7:]
    bend = curls[..., None] * FLEXION
    heading = (HEADINGS + spread[:, None] * FANNING)[..., None].repeat(3, -1)
    heading[:, 0] += curls[:, :1] * THUMB_SWEEP
    flat = np.cos(bend)
    steps = np.stack([flat * np.sin(heading), flat * np.cos(heading), -np.sin(bend)], -1)

    joints = np.zeros((len(poses), 5, 5, 3))
    joints[:, :, 0, :2], joints[:, :, 1:, :2] = ROOTS, KNUCKLES[:, None]
    joints[:, :, 2:] += (steps * PHALANGES[..., None]).cumsum(2)
    # The hand follows the forearm, which swings about the elbow.
    arm = wrist[:, :2] - ELBOW
    swing = np.arctan2(-arm[:, 0], arm[:, 1])
    turn = _rotation(yaw + swing, 0, 1) @ _rotation(pitch, 1, 2) @ _rotation(roll, 2, 0)
    joints = (joints.reshape(-1, 25, 3) @ turn.mT + wrist[:, None]).reshape(joints.shape)

    fingers = np.stack([joints[:, :, :-1], joints[:, :, 1:]], -2).reshape(-1, 20, 2, 3)
    forearm = np.stack([np.broadcast_to([*ELBOW, 0], wrist.shape), wrist], 1)
    return np.concatenate([forearm[:, None], fingers], 1)


def _rotation(angle: Array, source: int, target: int) -> Array:
    """Return the matrices that turn the axis `source` towards the axis `target`."""
    matrix = np.tile(np.eye(3), (len(angle), 1, 1))
    matrix[:, source, source] = matrix[:, target, target] = np.cos(angle)
    matrix[:, target, source], matrix[:, source, target] = np.sin(angle), -np.sin(angle)
    return matrix
