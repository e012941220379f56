"""What every scorer does, and the state that most share on a stream."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn

from torchspot.allocator import keep_freed_memory
from torchspot.frontends.base import FrontEnd
from torchspot.hmm.contextual import Scored
from torchspot.ops.ragged import held, hold_last_frame
from torchspot.pipeline.pooling import Pooling

BLOCK_SCORES = {"cpu": 1 << 22, "gpu": 1 << 28}
"""Scores are made and used in blocks of this size, which on a CPU stay in its cache."""

NETWORK_SCORES = 512
"""A network's hidden layers take as much room as this many more scores."""


class Scores(NamedTuple):
    """A row for each stride of each stream."""

    values: Tensor
    """Emissions `(streams, rows, labels, states)`, or instants' `(streams, rows, 1 + labels)`."""
    visible: Tensor
    """Whether there was anything to see, `(streams, rows)`."""
    cues: Tensor | None = None

    @classmethod
    def joined(cls, blocks: Sequence["Scores"]) -> "Scores":
        """Put blocks of rows end to end."""
        parts = zip(*blocks, strict=True)
        return cls._make(None if own[0] is None else torch.cat(own, 1) for own in parts)

    def rows(self, first: int, stop: int) -> "Scores":
        """Return some of the rows."""
        return Scores._make(None if part is None else part[:, first:stop] for part in self)


class Scoring(Protocol):
    """A scorer's state on streams."""

    def push(self, measurements: Tensor, visible: Tensor) -> Iterator[Scores]:
        """Take `(streams, steps, values)` and `(streams, steps)`; yield the rows now known."""

    def flush(self) -> Iterator[Scores]:
        """Yield the rows that still wait."""


class Scorer(nn.Module):
    """Turns a front end's measurements into scores for some `labels`."""

    kind: ClassVar[str]
    """The name in checkpoints."""

    reads_others: ClassVar[bool] = False
    """Whether an actor's scores depend on the other actors of the same recording."""

    labels: tuple[str, ...]

    @property
    def stride(self) -> int:
        """The steps that share a row of scores."""
        return 1

    @property
    def look_ahead(self) -> int:
        """The rows by which scores lag behind a stream."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        """The number of scores in a row."""
        return 1 + len(self.labels)

    def start(self, frontend: FrontEnd, actors: int) -> Scoring:
        """Return the state in which to score new streams, each `actors` of which are one scene."""
        raise NotImplementedError

    def padded(self, measurements: Tensor, lengths: Tensor) -> Tensor:
        """Fill a batch's padding with what follows the end of a stream."""
        return hold_last_frame(measurements, lengths)

    def whole(self, frontend: FrontEnd, measurements: Tensor, actors: int = 1) -> Iterator[Scores]:
        """Score complete streams of at least one step."""
        scoring = self.start(frontend, actors)
        yield from scoring.push(measurements, frontend.visible(measurements))
        yield from scoring.flush()

    def config(self) -> dict[str, Any]:
        """Return, as JSON values, what `from_config` needs."""
        raise NotImplementedError

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Construct a scorer that takes the `state_dict` of the one that gave `config`."""
        return cls(**config)

    def describe(self) -> dict[str, Any]:
        """Return what a user wants to know of it, as JSON values."""
        return {}


class PooledScorer(Scorer):
    """Scores pooled features as they come, and takes a stream to hold still before and after."""

    has_network = True

    def __init__(self, labels: Sequence[str], pooling: Pooling) -> None:
        super().__init__()
        self.labels, self.pooling = tuple(labels), pooling

    @property
    def stride(self) -> int:
        return self.pooling.stride

    def advance(self, features: Tensor, state: Any) -> tuple[Scored, Any]:
        """Take the next features `(streams, rows, size)`; score those that can now be scored."""
        raise NotImplementedError

    def start(self, frontend: FrontEnd, actors: int) -> Scoring:
        return _PooledScoring(self, frontend)

    def whole(self, frontend: FrontEnd, measurements: Tensor, actors: int = 1) -> Iterator[Scores]:
        if not torch.compiler.is_compiling():
            return super().whole(frontend, measurements, actors)
        # A graph takes any length only if that does not decide on the number of blocks.
        time, stride = measurements.shape[1], self.stride
        rows = (time + stride - 1) // stride
        steps = torch.arange((rows + self.look_ahead) * stride, device=measurements.device)
        measurements = measurements[:, steps.clamp_max(time - 1)]
        values, cues = self.advance(self.pooling(frontend, measurements), None)[0]
        visible = frontend.visible(measurements).unflatten(1, (-1, stride)).any(2)
        return iter([Scores(values, visible[:, :rows], cues)])


class _PooledScoring:
    def __init__(self, scorer: PooledScorer, frontend: FrontEnd) -> None:
        self._scorer, self._frontend = scorer, frontend
        self._stride, self._look_ahead = scorer.stride, scorer.look_ahead
        self._width = scorer.width + NETWORK_SCORES * scorer.has_network
        self._unfinished: tuple[Tensor, Tensor] | None = None
        self._before: Tensor | None = None
        self._waiting: Tensor | None = None
        self._state: Any = None

    def push(self, measurements: Tensor, visible: Tensor) -> Iterator[Scores]:
        streams, steps = visible.shape
        rows = max(16, BLOCK_SCORES["cpu" if visible.is_cpu else "gpu"] // (streams * self._width))
        count = round(steps / (rows * self._stride))
        blocks = [(measurements, visible)]
        if count > 1:
            keep_freed_memory()
            blocks = [*zip(measurements.chunk(count, 1), visible.chunk(count, 1), strict=True)]
        return (scores for block in blocks if (scores := self._scored(*block)) is not None)

    def flush(self) -> Iterator[Scores]:
        latest = self._before if self._unfinished is None else self._unfinished[0]
        if latest is None:
            return iter(())
        missing = 0 if self._unfinished is None else self._stride - latest.shape[1]
        still = held(latest[:, -1:], missing + self._look_ahead * self._stride)[:, 1:]
        return self.push(still, self._frontend.visible(still))

    def _scored(self, measurements: Tensor, visible: Tensor) -> Scores | None:
        stride = self._stride
        if self._unfinished is not None:
            measurements = torch.cat([self._unfinished[0], measurements], 1)
            visible = torch.cat([self._unfinished[1], visible], 1)
        whole, self._unfinished = measurements.shape[1] // stride * stride, None
        if whole < measurements.shape[1]:
            self._unfinished = measurements[:, whole:].clone(), visible[:, whole:].clone()
        if whole == 0:
            return None
        features = self._scorer.pooling(self._frontend, measurements[:, :whole], self._before)
        self._before = measurements[:, whole - 1 : whole].clone()
        (values, cues), self._state = self._scorer.advance(features, self._state)

        visible = visible[:, :whole].unflatten(1, (-1, stride)).any(2) if stride > 1 else visible
        if self._waiting is not None:
            visible = torch.cat([self._waiting, visible], 1)
        ready = values.shape[1]
        self._waiting = visible[:, ready:] if self._look_ahead else None
        return Scores(values, visible[:, :ready], cues) if ready else None
