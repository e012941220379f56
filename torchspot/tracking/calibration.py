"""From pixels to metres on the court, by marks that the user has found in the image."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from torchspot.errors import InputError
from torchspot.tracking.blobs import Array
from torchspot.tracking.courts import COURTS

BODY_CENTRE_M = 1.0
"""The height of a silhouette's centroid above the floor."""

MISFIT_M = 0.35
"""A mark farther than this from where the fit puts it is taken as misnamed."""

IN_LINE = 0.02
"""Three standardised points are in line if twice their triangle's area is less."""

LENS_RIDGE, SQUARED_FOCAL_LENGTHS = 3e-4, (0.1, 100)
"""The pull toward a focal length of the image's longer side, and the limits in that unit."""


class Calibration:
    """A camera's view of a built-in court, from four or more named marks and their pixels.

    `error_m` is the largest distance of a mark from its place. Four marks always fit exactly.

    >>> corners = {"front_left": (0, 0), "front_right": (64, 0), "back_left": (0, 97.5)}
    >>> view = Calibration("squash", corners | {"back_right": (64, 97.5)})
    >>> view.to_court([32, 50]).round(2).tolist()
    [3.2, 5.0]
    """

    def __init__(
        self, court: str, marks: Mapping[str, Sequence[float]], name: str = "marks"
    ) -> None:
        if court not in COURTS:
            raise InputError(f"There is no court {court!r}. Choose from {', '.join(COURTS)}.")
        self.court, known = court, COURTS[court].marks
        self.marks = {mark: (float(x), float(y)) for mark, (x, y) in marks.items()}
        for mark, pixel in self.marks.items():
            if mark not in known:
                raise InputError(
                    f"{name}: a {court} court has no mark '{mark}'. Choose from {', '.join(known)}."
                )
            if not np.isfinite(pixel).all():
                raise InputError(f"{name}: '{mark}' is at {pixel}. Give its pixel or leave it out.")
        if len(marks) < 4:
            raise InputError(f"{name}: {len(marks)} marks do not fix a court. Give four or more.")
        floor, pixels = np.array([known[mark] for mark in marks]), np.array([*self.marks.values()])
        if not _spans_a_plane(floor):
            raise InputError(
                f"{name}: too many marks are on one line of the court. "
                "Add marks until there are four with no three in line."
            )
        if not _spans_a_plane(pixels):
            raise InputError(f"{name}: the marks' pixels coincide or are in line. Check them.")
        self.homography = _fitted(floor, pixels)
        errors = np.linalg.norm(self.to_court(pixels) - floor, axis=1)
        self.error_m = float(errors.max())
        if not (self.error_m <= MISFIT_M and self.is_ahead(floor).all()):
            remedy = _suspect([*marks], floor, pixels)
            raise InputError(f"{name}: the marks fit no view of a {court} court. {remedy}")
        if np.linalg.det(self.homography) <= 0:
            raise InputError(
                f"{name}: the marks show the court mirrored. "
                "Name left and right as seen when facing the front wall or the far end."
            )

    def to_court(self, pixels: ArrayLike) -> Array:
        """Map pixels `(..., 2)` that show the floor, such as feet, to metres."""
        return project(np.linalg.pinv(self.homography), pixels)

    def to_image(self, places: ArrayLike) -> Array:
        """Map places `(..., 2)` on the floor to pixels."""
        return project(self.homography, places)

    def is_ahead(self, places: Array) -> NDArray[np.bool_]:
        """Return which places `(..., 2)` on the floor are in front of the camera."""
        return places @ self.homography[2, :2] + self.homography[2, 2] > 0

    def body_to_feet(self, shape: tuple[int, int]) -> Array:
        """Return the homography from a body's centre in an image `(height, width)` to its feet.

        A centroid is steadier than a blob's lowest pixel, and from the ceiling the feet are hidden.
        The camera is taken to have square pixels and to look through the middle of the image.
        """
        height, width = shape
        side = max(shape)
        to_pixels = np.array([[side, 0, (width - 1) / 2], [0, side, (height - 1) / 2], [0, 0, 1]])
        view = np.linalg.solve(to_pixels, self.homography)
        # The floor's axes are square and equally long, which gives the focal length. A view from
        # straight above says nothing of it, so the ridge draws it toward an ordinary lens.
        axes = (view[:, 0] + 1j * view[:, 1]) / np.linalg.norm(view[:2, :2])
        flat, deep = axes[0] ** 2 + axes[1] ** 2, axes[2] ** 2
        squared = (LENS_RIDGE - (flat * deep.conjugate()).real) / (LENS_RIDGE + abs(deep) ** 2)
        focal = np.sqrt(np.clip(squared, *SQUARED_FOCAL_LENGTHS))
        lens = np.diag([focal, focal, 1])
        pose = np.linalg.solve(lens, view)
        down = np.cross(pose[:, 0], pose[:, 1])
        pose[:, 2] -= BODY_CENTRE_M * down / np.sqrt(np.linalg.norm(down))
        return np.linalg.inv(to_pixels @ lens @ pose)


def project(homography: NDArray[np.floating], points: ArrayLike) -> Array:
    """Apply a homography `(3, 3)` to points `(..., 2)`."""
    mapped = np.asarray(points, float) @ homography[:, :2].T + homography[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def _fitted(floor: Array, pixels: Array) -> Array:
    """Return the least-squares homography, signed so that depth is positive amid the marks."""
    import cv2

    homography, _ = cv2.findHomography(floor, pixels)
    if homography is None:  # The marks are in line, so nothing fits them.
        return np.zeros((3, 3))
    return homography * np.copysign(1, homography[2] @ [*floor.mean(0), 1])


def _spans_a_plane(points: Array) -> bool:
    """Return whether four of the points have no three in line."""
    centred = points - points.mean(0)
    rows = np.c_[centred / (centred.std() or 1), np.ones(len(points))]
    fours = np.array([*combinations(range(len(points)), 4)])
    triangles = rows[fours[:, [*combinations(range(4), 3)]]]
    return bool((abs(np.linalg.det(triangles)).min(1) > IN_LINE).any())


def _suspect(names: list[str], floor: Array, pixels: Array) -> str:
    """Name the mark without which the others agree, if there is just one."""
    suspects = []
    for index, name in enumerate(names if len(names) > 5 else []):
        places, seen = np.delete(floor, index, 0), np.delete(pixels, index, 0)
        mapped = project(np.linalg.pinv(_fitted(places, seen)), seen)
        if np.linalg.norm(mapped - places, axis=1).max() < MISFIT_M / 3:
            suspects.append(name)
    if len(suspects) == 1:
        return f"The others agree, so check the name and pixel of '{suspects[0]}'."
    return "Check each name and pixel, and whether the lens bends straight lines."
