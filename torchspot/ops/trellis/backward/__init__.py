"""The way back through a summed pass: which share of all paths took each state and each move."""
