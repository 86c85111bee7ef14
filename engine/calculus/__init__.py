"""Derivatives as results: of any order, in reverse or forward mode."""
