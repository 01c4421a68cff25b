"""Grids of training runs or label measurements, stored by content."""
