"""How long work reports its progress without knowing who watches."""

from collections.abc import Callable

Progress = Callable[[str, float, float | None], None]
"""Called with a task's name, the work done, and the total where it is known."""


def silent(task: str, done: float, total: float | None) -> None:
    """Report nothing."""
