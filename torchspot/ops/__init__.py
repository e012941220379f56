"""Pure tensor functions. Each runs on the device of its input."""

import numpy as np


def _let_the_allocator_reuse_blocks() -> None:
    """Once glibc has freed a block of some size, up to 32 MB, it keeps smaller ones for reuse.

    Until then each chunk's tensors get fresh pages, which can take longer than their arithmetic.
    """
    np.empty(31 << 20, np.uint8)


_let_the_allocator_reuse_blocks()
