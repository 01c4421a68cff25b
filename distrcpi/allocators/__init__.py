"""Strategies for spending a rollout budget over states and actions."""

from distrcpi.allocators.contract import Allocator, Fresh, Peek, Recommendation
from distrcpi.allocators.tally import Tally
from distrcpi.core.errors import InputError
from distrcpi.plugins.names import resolve

__all__ = ["ALLOCATORS", "Allocator", "Fresh", "Peek", "Recommendation", "Tally", "as_allocator"]

ALLOCATORS = {
    "auto": "distrcpi.allocators.auto:Auto",
    "uniform": "distrcpi.allocators.uniform:Uniform",
    "successive-rejects": "distrcpi.allocators.elimination:SuccessiveRejects",
    "sequential-halving": "distrcpi.allocators.elimination:SequentialHalving",
    "ucb-e": "distrcpi.allocators.sequential.named:UcbE",
    "adaptive-ucb-e": "distrcpi.allocators.sequential.named:AdaptiveUcbE",
    "anytime-ucb-e": "distrcpi.allocators.sequential.named:AnytimeUcbE",
    "rspi": "distrcpi.allocators.sequential.named:Rspi",
    "gap-e": "distrcpi.allocators.sequential.named:GapE",
    "composed": "distrcpi.allocators.sequential.named:Composed",
    "accepts-rejects": "distrcpi.allocators.sequential.accepts_rejects:AcceptsRejects",
}


AllocatorLike = Allocator | type[Allocator] | str


def as_allocator(spec: AllocatorLike) -> Allocator:
    """The allocator that a setting stands for.

    Args:
        spec: An allocator, its class, `file.py:Class`, or a built-in one's name with optional parameters.

    Example:
        >>> distrcpi.allocators.as_allocator("ucb-e:hardness=400")
        UcbE(scale=1.0, hardness=400)
    """
    allocator = resolve("allocator", spec, ALLOCATORS)
    if not callable(getattr(allocator, "ask", None)):
        raise InputError(f"{spec!r} is not an allocator: it has no method ask(tally).")
    return allocator
