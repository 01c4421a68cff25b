"""Turns ordinary Python objects into machine code. All of the project's numba tricks live here.

`bind(obj)` compiles `obj.run(n)` with everything that it reaches: methods, helper functions and
the objects in its attributes. The values of attributes are not compiled in, so only new code
compiles anew, and the result is cached on disk. Bound routines call each other through function
pointers, which lets one cached rollout loop drive any simulator and any policy.

To follow one call of `bind`, read:

    routine     the call itself
    packing     lays out the object's attributes in 64-bit words, which a `View` describes
    freezing    copies each function that the object reaches, with the values that it can read
    translate   hands those copies to numba
    fidelity    guards a user's functions, so that they give Python's answer
    inlining    joins them all into one function, and optimises that
    cache       keeps the result on disk
"""

from distrcpi.compiler.kernels import kernel
from distrcpi.compiler.lanewise import Lanewise
from distrcpi.compiler.packing import Constant
from distrcpi.compiler.replacements import compiled_as
from distrcpi.compiler.routine import Routine, bind, in_sequence, try_bind
from distrcpi.compiler.tables import ObjectTable

__all__ = ["Constant", "Lanewise", "ObjectTable", "Routine", "bind", "compiled_as", "in_sequence", "kernel", "try_bind"]
