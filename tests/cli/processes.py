"""Commands in processes of their own, each in a terminal. They share one import of torch."""

import multiprocessing
import os
import resource
import select
import signal
import sys

from torchspot.cli import main

SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(["torchspot.cli", "torchspot.cli.prompting", "torchspot.spotting"])

WAYS = "SIGINT", "SIGTERM", "SIGHUP", "SIGKILL", "closed terminal", "full disk"
PATIENCE_S = 120


class Command:
    """`torchspot` with these arguments, which is killed at the end of a `with` block."""

    def __init__(self, *arguments):
        self._terminal, self._inner = os.openpty()
        arguments = os.ttyname(self._inner), [*map(str, arguments)]
        self._process = SERVER.Process(target=_run, args=arguments)
        self._process.start()
        self.shown = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._close()

    def wait_for(self, text):
        while text.encode() not in self.shown:
            assert self._read(), self.shown.decode()

    def end(self, way, room=0):
        """Send a signal, close the terminal, or let no file grow beyond `room` bytes."""
        if way == "full disk":
            resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, (room, room))
        elif way == "closed terminal":
            self._close()
        else:
            os.kill(self._process.pid, signal.Signals[way])

    def status(self):
        while self._terminal and self._read():
            pass
        self._process.join(PATIENCE_S)
        return self._process.exitcode

    def _read(self):
        ready, _, _ = select.select([self._terminal, self._process.sentinel], [], [], PATIENCE_S)
        if self._terminal in ready:
            self.shown += os.read(self._terminal, 4096)
        return self._terminal in ready

    def _close(self):
        if self._terminal:
            os.close(self._inner)
            os.close(self._terminal)
            self._terminal = None


def _run(terminal, arguments):
    os.login_tty(os.open(terminal, os.O_RDWR))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # CI may ignore these two.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    sys.stdin = sys.__stdin__ = open(0)  # noqa: SIM115
    main(arguments)
