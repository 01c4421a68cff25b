"""Exact answers for finite models: a `TabularMDP`, or a simulator with integer states and discrete draws."""

from distrcpi.exact.methods import Gap, as_mdp, evaluate_policy, greedy_policy, optimality_gap, q_values, solve
from distrcpi.exact.solution import Solution

__all__ = ["Gap", "Solution", "as_mdp", "evaluate_policy", "greedy_policy", "optimality_gap", "q_values", "solve"]
