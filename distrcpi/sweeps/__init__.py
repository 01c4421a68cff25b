"""Grids of training runs or label measurements, stored by content.

`spec` reads what the user asked for, `choices` loads the values in it, and `grid` makes cells of them. `run` sends the
cells to workers, where `cells` sets each one up and `measures` runs it. `dataset` describes the folder of results.
"""
