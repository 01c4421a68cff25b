"""Finite models given as tables."""
