"""Planning the machine code. Start at `planner`.

`weighted_sums` finds the matrices, however they were written. `planner` sorts all the nodes into
stages, each of which is one loop. `irregular` hands those with no pattern to an interpreter.
`memory_layout` gives each number a place in one array.
"""
