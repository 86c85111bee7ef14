"""`check_engine`: the bugs in a learner's own Value class."""
