"""`gradcheck` for a derivative that was written elsewhere. Start at `entry.py`."""
