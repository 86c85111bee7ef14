"""Watching a program, and recording the one graph that stands for it."""
