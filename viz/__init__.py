"""Drawings, the stepper, explanations, plots and the command."""
