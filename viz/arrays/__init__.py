"""Backpropagation in matrices. The graph stays scalar, and an array is a view of it.

array_types     an array, and the index tables that say how it was made
terms           each node as a sum of terms, so that `@`, `sum` and `weighted_sum` look alike
places          which array of the user's holds each node, and where
grouping        nodes that do the same thing to the same arrays are one array
index_tables    the subscripts of an array and of its operands, as in z[i] = Σ W[i, j] x[j]
plain_data      the operands that are plain numbers
selections      an operand read whole, or through a slice, a window or a lookup
expressions     one tree that is typeset, printed as NumPy and evaluated
contraction     an index table as matrix products, transposes and sums
array_rules     the table read forwards, and read backwards with slopes from the op table
array_names     letters, counts and Python names
array_notation  each array and its gradient as an expression
array_steps     one share on its way back, and Jᵀδ where there is no rule
blackboard      a step's matrices, written out
matrix_rules    the whole backward pass. Start here
"""
