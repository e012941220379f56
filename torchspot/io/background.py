"""Producing items on another thread."""

import sys
from collections import deque
from collections.abc import Generator
from contextlib import closing
from threading import Condition, Thread
from typing import TypeVar

T = TypeVar("T")


def in_background(
    items: Generator[T, None, None],
    limit: int,
    *,
    drop: bool = False,
    join: bool = True,
    idle_s: float | None = None,
) -> Generator[list[T], None, None]:
    """Run `items` on a thread and yield whatever has arrived since the last time.

    With `limit` items waiting, the thread pauses, or with `drop` forgets the oldest. An error is
    raised after the items before it. Turn `join` off for a source that may block for ever.
    If nothing arrives for `idle_s` seconds, an empty list is yielded.
    """
    waiting: deque[T] = deque(maxlen=limit)
    changed = Condition()
    errors: list[Exception] = []
    ended = False

    def end() -> None:
        nonlocal ended
        with changed:
            ended = True
            changed.notify()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    with changed:
                        changed.wait_for(lambda: ended or drop or len(waiting) < limit)
                        if ended:
                            return
                        waiting.append(item)
                        changed.notify()
        except Exception as error:
            errors.append(error)
        finally:
            end()

    thread = Thread(target=produce, name="torchspot-reader", daemon=True)
    thread.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: ended or waiting, idle_s)
                batch, over = list(waiting), ended
                waiting.clear()
                changed.notify()
            if over and not batch:
                break
            yield batch
    finally:
        end()
        if join and not sys.is_finalizing():  # At exit a daemon thread never runs again.
            thread.join()
    if errors:
        raise errors[0]
