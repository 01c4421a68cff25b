"""Policies: rules that choose actions for a block of lanes, and the object that users call."""
