"""What to write in place of code that does not compile, going by numba's reason."""

import re

_GLOBAL = r"Untyped global name '(?P<name>\w+)'.*"
_ADVICE = {
    _GLOBAL + r"\.(DataFrame|Series)'": "{name} is pandas data. Make a NumPy array of it once, with .to_numpy()",
    _GLOBAL + r"\.(\w*[dD]ict|set|Counter)'": "{name} is a dictionary or a set. Use a tuple or an array, by position",
    r"Untyped global name '(random|Random)'": "the random module. Draw from rng",
    r"Untyped global name '(isinstance|hasattr|getattr|type|callable)'": (
        "a test of types or attributes. Make it once, in a property, and read the property here"
    ),
    _GLOBAL + r"\.module'": (
        "the library {name}. Use math and NumPy here, or compute a table once, in a cached_property"
    ),
    _GLOBAL: "{name} is not a number, an array or a function of yours. Compute an array from it once, and use that",
    r"Unknown attribute '(?P<name>\w+)' of type (Enumerating)?Rng": (
        "rng has no {name}. Build that draw from rng.random() or the others"
    ),
    r"Unknown attribute '(?P<name>\w+)' of type Module": "np.{name}. Write it as a loop over an array",
    r"Unknown attribute '(?P<name>\w+)' of type array": "the array method {name}. Write it as a loop",
    r"Unknown attribute '(?P<name>\w+)'": (
        "the attribute {name} is missing, or is no number, tuple or array. If it is a dictionary or pandas data, "
        "make a NumPy array of it in a cached_property"
    ),
    r"Cannot bind 'args=\((Enumerating)?Rng|function float\((readonly )?array": (
        "several draws at once, or an array where a number is needed. Draw one number at a time, in a loop"
    ),
    r"yield in a closure": "a generator expression. Write a loop, or put square brackets round it",
    r"exception_match": "try and except. Test for the case with `if`",
    r"'with \(context": "a `with` block. Read files once, in a cached_property",
    r"format spec in f-strings": "a formatted string. Leave text out of the step",
    r"Can't unify return type": "returns of different kinds. Return as many values, of the same kinds, on every path",
    r"Cannot unify": "a variable that holds different kinds of value, such as a number and an array. Use two variables",
    r"Cannot resolve setattr": "a change to an attribute. Keep all that changes in the state",
    r"setitem\(readonly": "a write to a field or a global. Keep what changes in the state, or make an array here",
    r"Enum class": "a loop over an enum, its len(), or a call of it. Use range() and compare with its members",
    r"Enum<": "an enum where a number is needed. Use an IntEnum, and wrap its member in int()",
    r"No implementation of function (npy_|np_|array_)?(?P<name>\w+)\(.*(?<!<)\b(?P<keyword>\w+)=": (
        "{name}() with {keyword}=. Write it as a loop"
    ),
    r"No implementation of function (npy_|np_|array_)?(?P<name>\w+)\(": (
        "{name}() of these kinds of value. Convert them with int(), float() or np.array(), or write a loop"
    ),
}


def advice_for(reason: str) -> str:
    """The reason itself, where there is no advice."""
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, reason):
            return advice.format(**found.groupdict())
    return reason
