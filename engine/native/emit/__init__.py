"""Writing a plan as LLVM's instructions, and compiling them."""
