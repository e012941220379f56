"""Sets of frames, as lists of a first and a last frame."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

Span = tuple[int, int]


def joined(spans: Iterable[Span]) -> list[Span]:
    """Return the same frames as spans that are in order and apart.

    >>> joined([(5, 9), (0, 2), (3, 3)])
    [(0, 3), (5, 9)]
    """
    result: list[Span] = []
    for first, last in sorted(spans):
        if result and first <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(last, result[-1][1])
        else:
            result.append((first, last))
    return result


def outside(span: Span, spans: Sequence[Span]) -> list[Span]:
    """Return the parts of a span that lie in none of the `joined` spans.

    >>> outside((0, 9), [(2, 3), (8, 20)])
    [(0, 1), (4, 7)]
    """
    (first, last), parts = span, []
    for place in range(bisect_left(spans, first, key=lambda one: one[1]), len(spans)):
        start, end = spans[place]
        if start > last:
            break
        parts += [(first, start - 1)] * (start > first)
        first = end + 1
    return parts + [(first, last)] * (first <= last)


def frames_in(spans: Iterable[Span]) -> int:
    """Count the frames of spans that are apart."""
    return sum(last - first + 1 for first, last in spans)


def shared(one: Span, other: Span) -> int:
    """Count the frames that lie in both."""
    return max(0, min(one[1], other[1]) - max(one[0], other[0]) + 1)


def sparing(span: Span, holes: Sequence[Span]) -> list[Span]:
    """Return a span without the holes, unless too little would be left for it to count."""
    parts = outside(span, holes)
    return parts if 2 * frames_in(parts) > frames_in([span]) else [span]
