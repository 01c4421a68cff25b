"""The two small models of Berkeley's CS 188 (Fall 2018, Note 4)."""

from dataclasses import replace
from itertools import pairwise

from distrcpi.tabular.mdp import TabularMDP


def race_car() -> TabularMDP:
    rows = [
        ("cool", "slow", "cool", 1.0, 1),
        ("cool", "fast", "cool", 0.5, 2),
        ("cool", "fast", "warm", 0.5, 2),
        ("warm", "slow", "cool", 0.5, 1),
        ("warm", "slow", "warm", 0.5, 1),
        ("warm", "fast", "overheated", 1.0, -10),
    ]
    return replace(TabularMDP.from_transitions(rows, start="cool", discount=0.5), title="race-car")


def corridor() -> TabularMDP:
    rows = [(west, "East", east, 1.0, 0) for west, east in pairwise("abcde")]
    rows += [(east, "West", west, 1.0, 0) for west, east in pairwise("abcde")]
    rows += [("a", "Exit", "out", 1.0, 10), ("e", "Exit", "out", 1.0, 1)]
    return replace(TabularMDP.from_transitions(rows, discount=0.1), title="corridor")
