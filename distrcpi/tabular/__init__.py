"""Finite models given as tables.

Every source becomes a `TabularMDP`, by way of `Pairs`. `arrays` gives those directly. A user's rows, `files` and
`environments` first give a list of `Transitions`.
"""
