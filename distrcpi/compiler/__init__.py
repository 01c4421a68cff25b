"""Turns ordinary Python objects into machine code. All of the project's numba tricks live here.

`bind(obj)` compiles `obj.run(n)` with everything that it reaches: methods, helper functions and
the objects in its attributes. The values of attributes are not compiled in, so only new code
compiles anew, and the result is cached on disk. Bound routines call each other through function
pointers, which lets one cached rollout loop drive any simulator and any policy.
"""

from distrcpi.compiler.lanewise import Lanewise
from distrcpi.compiler.routine import Routine, bind, chain, kernel, try_bind
from distrcpi.compiler.snapshots import compiled_as
from distrcpi.compiler.views import Constant

__all__ = ["Constant", "Lanewise", "Routine", "bind", "chain", "compiled_as", "kernel", "try_bind"]
