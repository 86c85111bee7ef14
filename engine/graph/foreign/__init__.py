"""The graph of a learner's own Value class, read from outside. Start at `adoption.py`."""
