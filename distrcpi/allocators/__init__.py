"""Strategies for spending a rollout budget over states and actions."""

from typing import Any

from distrcpi.allocators.contract import Allocator, Fresh, Peek
from distrcpi.allocators.tally import Tally
from distrcpi.core.errors import InputError
from distrcpi.plugins.names import construct, resolve

__all__ = ["ALLOCATORS", "Allocator", "Fresh", "Peek", "Tally", "as_allocator"]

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


def as_allocator(spec: Any) -> Allocator:
    """An allocator from an object, a class, or a name with optional parameters."""
    allocator = resolve("allocator", spec, ALLOCATORS) if isinstance(spec, str) else construct(spec, {})
    if not callable(getattr(allocator, "ask", None)):
        raise InputError(f"{spec!r} is not an allocator: it has no method ask(tally).")
    return allocator
