"""Sparing the cost of fresh pages. It imports nothing, so that every command can call it first."""

LARGEST_REUSED_BYTES = 31 << 20
"""glibc always takes 32 MiB or more straight from the system."""


def keep_freed_memory() -> None:
    """Let a chunk's tensors reuse the pages of the last, which saves up to a fifth of a command.

    glibc gives freed pages back once they exceed twice the largest array that it has seen freed.
    """
    bytes(LARGEST_REUSED_BYTES)
