"""Planning the machine code: the sums, the stages, and where each number lives."""
