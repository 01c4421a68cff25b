"""Scores of policies on paired episodes, which last as long as the objective needs."""
