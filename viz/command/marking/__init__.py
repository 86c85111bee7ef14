"""`chalkgrad check`: marking learners' engines, each in a process of its own.

check_command    the options, and which files they mean
supervisor       starts a process for one file, and stops it when its time is up
marking_process  what that process does: it runs the file, and checks the class
submission       a script or a notebook, as statements
mark_sheet       the results, as a table, CSV or JSON
"""
