"""`step_through`: both passes, one move at a time."""
