"""Writing a plan as LLVM's instructions, and compiling them.

`vector` is a stand-in for a number, on which the op table's formulas write vector instructions.
Examples lie across a vector's lanes, or nodes do when there is one example. Each kind of stage has
a file that writes its kernels, and `forward_and_backward` strings those into the two passes.
`ir` writes the text, and `machine` has LLVM compile it for this processor.
"""
