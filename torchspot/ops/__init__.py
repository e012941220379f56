"""Pure tensor functions. Each runs on the device of its input."""
