"""Exact answers for finite models: a `TabularMDP`, or a simulator with integer states and discrete draws.

`queries` has the public functions. They turn a simulator into a table by `enumeration`, and solve it in `iteration`
(discounted and average reward) or `total`.
"""

from distrcpi.exact.queries import as_mdp, evaluate_policy, greedy_policy, optimality_gap, q_values, solve
from distrcpi.exact.solution import Gap, Solution

__all__ = ["Gap", "Solution", "as_mdp", "evaluate_policy", "greedy_policy", "optimality_gap", "q_values", "solve"]
