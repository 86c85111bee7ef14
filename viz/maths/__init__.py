"""Typesetting, and formulas read from the op table."""
