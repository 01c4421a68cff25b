"""Allocators that decide one rollout at a time: a selector picks a state, and an action rule an action there.

The published formulas assume returns in [0, 1]. Here they are measured in units of the range seen so far: the state's
own for action rules, and that of all states for anything that compares states. Ties are broken at 1e-7 of it.
"""
