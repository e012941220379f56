"""Ending a live command in good order, whichever way it is asked to end."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SIGNALS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def on_stop(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` at Ctrl-C, SIGTERM or a closed terminal.

    A second Ctrl-C or SIGTERM does what it usually does, which ends a source that hangs. A signal
    that is ignored, as under `nohup`, stays so.
    """
    usual = {one: old for one in SIGNALS if (old := signal.getsignal(one)) != signal.SIG_IGN}

    def stop(number: int, _: object) -> None:
        received = signal.Signals(number)
        # A closed terminal is told twice, by the shell and by the kernel.
        signal.signal(received, signal.SIG_IGN if received.name == "SIGHUP" else usual[received])
        action()

    for one in usual:
        signal.signal(one, stop)
    try:
        yield
    finally:
        for one, old in usual.items():
            signal.signal(one, old)
