"""A recorded graph, replayed as machine code."""
