"""What a simulator calls the entries of its states, its features, its actions and its measures."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, EnumType
from typing import Any, NamedTuple

import numpy as np

from distrcpi.core.errors import InputError, SimulatorError
from distrcpi.models.spaces import Spaces
from distrcpi.usercode.signatures import arguments_of

MAX_MEASURES = 100


class Names(NamedTuple):
    """Each is empty if the simulator does not give it."""

    state: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    """Of the parts, if actions are in parts."""
    measures: tuple[str, ...] = ()
    ratios: Mapping[str, tuple[str, str]] = {}
    """The numerator and the denominator of each, among the measures."""

    @staticmethod
    def of(simulator: Any, spaces: Spaces) -> Names:
        state = _names(simulator, "state_names", spaces.state_size)
        features = _names(simulator, "feature_names", spaces.n_features)
        actions = _names(simulator, "action_names", len(spaces.parts) or spaces.n_actions)
        measures = _names(simulator, "measure_names")
        if len(measures) > MAX_MEASURES:
            raise SimulatorError(f"measure_names has {len(measures):,} names, past the limit of {MAX_MEASURES}.")
        if measures and len(arguments_of(simulator.step)) < 4:
            raise SimulatorError("With measure_names, define step(self, state, action, rng, measures).")
        if not spaces.has_features:
            features = features or state
        return Names(state, features, actions, measures, _ratios(simulator, measures))


NO_NAMES = Names()


def _names(simulator: Any, attribute: str, count: int | None = None) -> tuple[str, ...]:
    given = getattr(simulator, attribute, ())
    if isinstance(given, EnumType):
        given = _in_order(attribute, list(given))
    names = () if isinstance(given, str | set | Mapping) or not isinstance(given, Iterable) else tuple(given)
    if not all(isinstance(name, str) for name in names) or (not names and given not in ((), [], None)):
        raise SimulatorError(
            f'{attribute} must be an IntEnum or a tuple of strings, such as ("stock",), not {given!r}.'
        )
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise SimulatorError(f"{attribute} has {repeated[0]!r} twice.")
    if names and count not in (None, len(names)):
        raise SimulatorError(f"{attribute} must have {count:,} names, one for each, but it has {len(names):,}.")
    return tuple(map(str, names))


def _in_order(attribute: str, members: list[Enum]) -> list[str]:
    """Names in capitals are written small."""
    if [member.value for member in members] != list(range(len(members))):
        raise SimulatorError(f"The members of {attribute} must have the values 0, 1, 2 and so on, in that order.")
    return [member.name.lower() if member.name.isupper() else member.name for member in members]


def _ratios(simulator: Any, measures: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    given = getattr(simulator, "measure_ratios", None) or {}
    if not isinstance(given, Mapping):
        raise SimulatorError('measure_ratios must be a dictionary, such as {"fill rate": ("sold", "demand")}.')
    for name, terms in given.items():
        if not isinstance(name, str) or name in measures:
            raise SimulatorError(f"The ratio {name!r} needs a name that no measure has.")
        if not (isinstance(terms, tuple | list) and len(terms) == 2 and all(term in measures for term in terms)):
            raise SimulatorError(f"The ratio {name!r} must be of two of the measures {measures}, not {terms!r}.")
    return {name: (numerator, denominator) for name, (numerator, denominator) in given.items()}


def entries_in_order(states: Any, names: Sequence[str]) -> Any:
    """One state or many, with their entries in order if they were given by name: in dictionaries, or by pandas."""
    if isinstance(states, list | tuple) and states and hasattr(states[0], "keys"):
        return [entries_in_order(state, names) for state in states]
    if not hasattr(states, "keys") or not any(isinstance(key, str) for key in states.keys()):  # noqa: SIM118 (pandas)
        return states
    if missing := [name for name in names if name not in states]:
        raise InputError(f"The state lacks {missing[0]!r}. It must have {', '.join(names)}.")
    try:
        return np.array([states[name] for name in names]).T
    except ValueError:
        raise InputError(f"There must be as many values of each of {', '.join(names)}.") from None
