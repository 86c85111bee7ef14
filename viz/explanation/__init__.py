"""`explain`: one gradient as a sum over paths."""
