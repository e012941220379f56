"""Grouping one frame's foreground pixels into blobs and bodies. Runs on the host."""

import numpy as np
from numpy.typing import NDArray

from torchspot.ops.jit import jit
from torchspot.tracking.background import COLOURS

Array = NDArray[np.float64]
Indices = NDArray[np.int64]

Pixels = NDArray[np.int64]
"""Rows of `changed_pixels`: frame, y, x, difference and colour."""

CELL = 2
"""Pixels in touching cells of this size are one blob, which bridges cracks in a silhouette."""

REACH = 2.4
"""How far a body extends from its centre, in standard deviations."""

ROUNDS = 4

STRANGE_COLOUR = 0.01
"""Added to a body's share of each colour, so that its place still counts for a new one."""


@jit
def label_blobs(pixels: Pixels) -> tuple[Indices, int]:
    """Return each pixel's blob, numbered in reading order, and the number of blobs."""
    height = width = 0
    for pixel in pixels:
        height, width = max(height, pixel[1] // CELL + 3), max(width, pixel[2] // CELL + 3)
    cells, blobs = np.full(len(pixels), 0), np.full(len(pixels), 0)
    empty, unvisited, count = -2, -1, 0
    grid, stack = np.full(height * width, empty), np.full(len(pixels), 0)
    for index, pixel in enumerate(pixels):
        cells[index] = (pixel[1] // CELL + 1) * width + pixel[2] // CELL + 1
        grid[cells[index]] = unvisited
    for index, seed in enumerate(cells):
        if grid[seed] == unvisited:
            grid[seed], stack[0], waiting = count, seed, 1
            while waiting:
                waiting -= 1
                cell = stack[waiting]
                for row in cell - width, cell, cell + width:
                    for neighbour in range(row - 1, row + 2):
                        if grid[neighbour] == unvisited:
                            grid[neighbour], stack[waiting] = count, neighbour
                            waiting += 1
            count += 1
        blobs[index] = grid[seed]
    return blobs, count


@jit
def measure(pixels: Pixels, groups: Indices, count: int) -> tuple[Array, Array]:
    """Describe groups of pixels, leaving out group -1.

    Returns `(count, 5)`: the centroid's x and y, the standard deviations along x and y, and the
    area; and each group's shares of the colours, `(count, COLOURS)`.
    """
    shapes, looks = np.zeros((count, 5)), np.zeros((count, COLOURS))
    for index, group in enumerate(groups):
        if group >= 0:
            x, y = pixels[index, 2], pixels[index, 1]
            for column, value in enumerate((x, y, x * x, y * y, 1)):
                shapes[group, column] += value
            looks[group, pixels[index, 4]] += 1
    for group in range(count):
        area = max(shapes[group, 4], 1)
        for axis in range(2):
            mean = shapes[group, axis] = shapes[group, axis] / area
            # A pixel is a square, whose own variance is a twelfth.
            shapes[group, axis + 2] = np.sqrt(shapes[group, axis + 2] / area - mean**2 + 1 / 12)
        for colour in range(COLOURS):
            looks[group, colour] /= area
    return shapes, looks


@jit
def split(pixels: Pixels, bodies: Array, looks: Array) -> tuple[Indices, Indices]:
    """Share pixels among bodies by where each was and how it looks, which parts merged blobs.

    `bodies` is `(bodies, 4)`: x, y and the standard deviations along them. Each body moves to the
    centroid of its share for a few rounds. Returns each pixel's body, or -1 if it is beyond all,
    and how many of each body's pixels no larger body reaches.
    """
    owners, centres = np.full(len(pixels), -1), bodies[:, :2].copy()
    areas = np.zeros(len(bodies))
    for _ in range(ROUNDS):
        sums, unshared = np.zeros((len(bodies), 3)), np.full(len(bodies), 0)
        for index, pixel in enumerate(pixels):
            y, x, colour = pixel[1], pixel[2], pixel[4]
            owner, largest, best = -1, -1, 0.0
            for body in range(len(bodies)):
                dx, dy = x - centres[body, 0], y - centres[body, 1]
                if abs(dx) < REACH * bodies[body, 2] and abs(dy) < REACH * bodies[body, 3]:
                    far = (dx / bodies[body, 2]) ** 2 + (dy / bodies[body, 3]) ** 2
                    # A polynomial stands in for the Gaussian, whose exponential is slow.
                    fit = (looks[body, colour] + STRANGE_COLOUR) / (1 + far / 8) ** 4
                    if largest < 0 or areas[body] > areas[largest]:
                        largest = body
                    if fit > best:
                        owner, best = body, fit
            owners[index] = owner
            if owner >= 0:
                unshared[owner] += owner == largest
                sums[owner, 0] += x
                sums[owner, 1] += y
                sums[owner, 2] += 1
        for body in range(len(bodies)):
            areas[body] = sums[body, 2]
            if areas[body]:
                centres[body, 0] = sums[body, 0] / areas[body]
                centres[body, 1] = sums[body, 1] / areas[body]
    return owners, unshared
