"""A skeleton as a camera above the table sees it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from torchspot.synthetic.anatomy import RADII, Array

HEIGHT, WIDTH = 144, 192
CAMERA_HEIGHT = 4.0
"""In hand lengths. A raised hand looks larger."""

SUBPIXEL_BITS = 4
HALF_CIRCLE = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 5))
RIM_SHADE, CORE_WIDTH = 0.8, 0.62


def draw_hands(
    images: NDArray[np.uint8], bones: Array, origin: Array, size: Array, skin: Array
) -> None:
    """Paint a shaded hand on each of `images`, `(time, height, width, 3)`.

    Each frame has its `bones`, the pixel `(x, y)` of their `origin`, the hand's `size` in pixels
    and its RGB `skin`.
    """
    along = bones[:, :, 1] - bones[:, :, 0]
    slope = along[..., 2] / np.linalg.norm(along, axis=-1)
    colours = (1 - 0.22 * slope**2 + 0.05 * slope)[..., None] * skin[:, None]
    lowest_first = bones[..., 2].sum(-1).argsort(kind="stable")
    frames = np.arange(len(bones))[:, None]
    # Lighter cores over darker rims round the limbs and keep touching fingers apart.
    for width, shade in (1, RIM_SHADE), (CORE_WIDTH, 1):
        outlines = _outlines(bones, origin, size, width)
        _fill(images, outlines[frames, lowest_first], shade * colours[frames, lowest_first])


def draw_masks(bones: Array, origin: Array, size: Array) -> NDArray[np.bool_]:
    """Return the pixels that `draw_hands` paints, `(time, height, width)`."""
    masks = np.zeros((len(bones), HEIGHT, WIDTH), np.uint8)
    _fill(masks, _outlines(bones, origin, size, 1), np.ones(bones.shape[:2]))
    return masks.view(bool)


def _outlines(bones: Array, origin: Array, size: Array, width: float) -> NDArray[np.int32]:
    """Return a tapered capsule around each bone, as fixed-point corners `(time, bones, 10, 2)`."""
    # Image points are complex numbers, so that a product turns them.
    scale = size[:, None, None] / (1 - bones[..., 2] / CAMERA_HEIGHT)
    ends = (origin @ [1, 1j])[:, None, None] + scale * (bones[..., 0] - 1j * bones[..., 1])
    outward = np.exp(1j * np.angle(ends - ends[..., ::-1]))
    corners = ends[..., None] + (width * RADII * scale * outward)[..., None] * HALF_CIRCLE
    corners = corners.view(float).reshape(*bones.shape[:2], 2 * len(HALF_CIRCLE), 2)
    return np.rint(corners * 2**SUBPIXEL_BITS).astype(np.int32)


def _fill(images: NDArray[np.uint8], outlines: NDArray[np.int32], colours: Array) -> None:
    for image, polygons, paints in zip(images, outlines, colours.tolist(), strict=True):
        for polygon, paint in zip(polygons, paints, strict=True):
            cv2.fillConvexPoly(image, polygon, paint, cv2.LINE_8, SUBPIXEL_BITS)
