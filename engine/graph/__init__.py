"""Reading a graph: its numbered view, its names, its neurons, and copying it."""
