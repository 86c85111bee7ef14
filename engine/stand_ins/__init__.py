"""What counts as a number: real scalars, and the stand-ins that formulas also run on."""
