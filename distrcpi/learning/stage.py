"""Where in a run a fit takes place."""

from typing import NamedTuple


class Stage(NamedTuple):
    number: int
    """Of the round in its iteration, from 0."""
    rounds: int
    """In that iteration."""
    age: float
    """The run's work before this round, where the first iteration's counts as 1."""
    work: float
    """The round's own."""
    passes: float
    """How often to go through the round's examples. Those that cost more are worth more passes."""
    least_steps: int
    """Of gradient descent, however few the examples."""
    window: int = 0
    """A round with fewer examples than this is joined by those of the rounds before it."""
