"""Call our sine and cosine, which vectorise, wherever a difference in the last digit cannot show.

At a fraction of π it can: int(2 * sin(π/6)) is 0 or 1. So an angle that looks like one keeps the C library's function,
and a guard catches those that did not look like one.
"""

import math

import numpy as np
from numba import types
from numba.core import ir

from distrcpi.compiler import scalars
from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.classes import is_number
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.expressions import OPERATORS, is_expression

VECTORISED_SINES = {math.sin: scalars.sin, np.sin: scalars.sin, math.cos: scalars.cos, np.cos: scalars.cos}
_NAMES_OF_PI = ("pi", "tau")
_FROM_DEGREES = ("radians", "deg2rad")


def use_vectorised_sine(editor: Editor, call: ir.Expr, result: ir.Var) -> None:
    """A call of anything but the sine or cosine of a number is left alone."""
    function = editor.callee(call)
    if not any(function is known for known in VECTORISED_SINES):
        return
    angle = call.args[0]
    if not is_number(editor.type_of(angle)):
        return
    editor.guard(guards.moderate_angle, angle)
    if not _may_be_fraction_of_pi(editor, angle, seen=set()):
        call.func = editor.constant(VECTORISED_SINES[function])
        editor.retype(call, editor.type_of(call.func), list(call.args))
        editor.guard_after(guards.clear_of_a_half, result)


def _may_be_fraction_of_pi(editor: Editor, angle: ir.Var, seen: set[str]) -> bool:
    """Whether it is computed from π or from a whole-number variable, such as the hour."""
    definition = editor.definition(angle)
    if angle.name in seen or isinstance(definition, ir.Const):
        return False
    seen.add(angle.name)
    if isinstance(editor.type_of(angle), types.Integer):
        return True
    if not isinstance(definition, ir.Expr):
        return getattr(definition, "name", None) in _NAMES_OF_PI
    if is_expression(definition, "getattr"):
        return definition.attr in _NAMES_OF_PI + _FROM_DEGREES
    if is_expression(definition, *OPERATORS, "phi", "call"):
        return any(_may_be_fraction_of_pi(editor, source, seen) for source in definition.list_vars())
    return False
