"""`diagnose`: why a gradient is zero, tiny, huge, infinite or out of date.

A check is a function that reads the `Evidence` of one backward pass and yields findings. To add a
kind of finding, write its check in a file named for the trouble, and list it in `diagnose.py`.
"""
