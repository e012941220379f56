"""Find gestures and short actions in continuous video and sensor streams."""
