"""The settings of training, declared once. `train`, the command line, sweeps and run folders all read them from here.

It imports nothing heavy, since `--help` needs it.
"""

# ruff: noqa: UP037 (the annotations are read below, and the quoted names are not imported)

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from distrcpi.core.arguments import (
    as_budget,
    as_discount,
    as_horizon,
    as_seed,
    as_state_count,
    flag,
    one_of,
    real,
    unknown,
    whole,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from distrcpi.allocators import AllocatorLike
    from distrcpi.learning.choice import LearnerLike
    from distrcpi.learning.critics import CriticLike
    from distrcpi.learning.labels import LabelsLike
    from distrcpi.policies.loading import PolicyLike

SAMPLINGS = ("fixed", "redrawn", "visited")
MAX_ITERATIONS = 10_000
MAX_EFFORT = 5_000
LIMITS = ("effort", "time_limit", "iterations")
"""The settings that only say where a run stops. It stops at the first of those that are given."""


@dataclass(frozen=True)
class Setting:
    help: str
    typed_as: type
    """On the command line."""
    check: Callable[[Any], Any] | None = None
    """Gives the value in its proper type, or raises. There is none for a part, which may hold the user's code."""
    default: object = None
    """None if it depends on the preset or on the model."""
    flags: str | None = None
    """For the command line, where they are not just its name."""


def _count_or_states(value: Any) -> Any:
    import numpy as np

    return value if np.ndim(value) else as_state_count(value)


class _Positional(TypedDict, total=False):
    policy: Annotated[
        "PolicyLike | None",
        Setting(
            "To start from: baseline, random or file.py:function; from Python also a policy, a fitted classifier or a "
            "function of one state. Default: the baseline if there is one, else random.",
            str,
        ),
    ]


class Keywords(TypedDict, total=False):
    """None asks for the default."""

    effort: Annotated[
        float | None,
        Setting(
            "Multiplies the default work. A larger effort continues the same folder. Default: 1.",
            float,
            partial(real, "effort", low=0, high=MAX_EFFORT, above=True),
        ),
    ]
    time_limit: Annotated[
        float | None,
        Setting(
            "Keep improving for so many seconds, in place of the default work. A folder goes on from where it was.",
            float,
            partial(real, "time_limit", low=0, high=1e8, above=True),
        ),
    ]
    allocator: Annotated[
        "AllocatorLike | None",
        Setting("Where the rollouts go: a name such as ucb-e:hardness=400, or file.py:Class.", str, default="auto"),
    ]
    labels: Annotated[
        "LabelsLike | None",
        Setting(
            "From Q estimates to examples: advantages, soft, argmax, significant, cost-sensitive or regression. "
            "Default: by the learner.",
            str,
        ),
    ]
    learner: Annotated[
        "LearnerLike | None",
        Setting(
            "online (the default), network (the default where you give states, a budget or labels), mlp, logistic, "
            "tree, forest, boosting, svm or neighbors; from Python also any scikit-learn estimator.",
            str,
        ),
    ]
    critic: Annotated[
        "CriticLike | None",
        Setting(
            "What values a rollout's last state: online (the default), linear, mlp, tree, forest or boosting; from "
            "Python also any scikit-learn regressor. With false, rollouts are long and nothing does.",
            str,
        ),
    ]
    states: Annotated[
        "ArrayLike | None",
        Setting(
            "How many rollout states an iteration has; from Python also the states themselves. Default: by the model.",
            int,
            _count_or_states,
        ),
    ]
    sampling: Annotated[
        str | None,
        Setting(
            "Rollout states are fixed, redrawn from sample_state, or visited by the current policy. Default: redrawn "
            "if there is a sample_state, else visited.",
            str,
            partial(one_of, "sampling", choices=SAMPLINGS),
        ),
    ]
    budget: Annotated[
        float | None,
        Setting(
            "The mean number of rollouts for an allowed state-action pair. Default: by the model.", float, as_budget
        ),
    ]
    horizon: Annotated[int | None, Setting("The most steps in a rollout. Default: by the model.", int, as_horizon)]
    discount: Annotated[
        float | None, Setting("In place of the model's own. Below 1, it replaces average reward.", float, as_discount)
    ]
    iterations: Annotated[
        int | None,
        Setting(
            "How many to run. Default: by the effort.",
            int,
            partial(whole, "iterations", low=0, high=MAX_ITERATIONS),
        ),
    ]
    paired: Annotated[
        bool | None,
        Setting(
            "Whether the actions of a state share their random draws. By default they do.",
            bool,
            partial(flag, "paired"),
            flags="--paired/--independent",
        ),
    ]
    textbook: Annotated[
        bool | None,
        Setting(
            "Use the plain method of 2010 in place of the default one. Settings that you give still stand.",
            bool,
            partial(flag, "textbook"),
            default=False,
            flags="--textbook",
        ),
    ]
    seed: Annotated[int | None, Setting("One seed gives one answer, on any workers.", int, as_seed, default=0)]


SETTINGS: dict[str, Setting] = {
    name: annotation.__metadata__[0]
    for name, annotation in (_Positional.__annotations__ | Keywords.__annotations__).items()
}
PLUGINS = tuple(name for name, setting in SETTINGS.items() if setting.check is None)
"""The settings whose values are objects, and may hold the user's code."""

Settings = Mapping[str, Any]
"""A value for each of `SETTINGS`. It is None where the run is to choose."""


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that were given, as far as they can be checked without a model, and the defaults of the others."""
    for name in given.keys() - SETTINGS.keys():
        raise unknown("setting", name, SETTINGS)
    values = {}
    for name, setting in SETTINGS.items():
        value = given.get(name)
        if value is None:
            values[name] = setting.default
        else:
            values[name] = setting.check(value) if setting.check else value
    return values
