"""Pure tensor functions. Each runs on the device of its input."""

import numpy as np

# Once glibc has freed a block of some size, up to 32 MB, it keeps smaller ones for reuse. Until
# then each chunk's tensors get fresh pages, which can take longer than the arithmetic on them.
np.empty(31 << 20, np.uint8)
