"""Makes a user's compiled function give Python's answer, or else leave the work to Python.

numba is not Python: it divides by zero in silence, wraps integers, and adds two truth values to 2 where NumPy gets
True. So once a function's types are known, each of its statements is *reviewed*, and found to be one of three things:

- known to agree with Python, and left alone;
- known to agree on some values only. A *guard* goes before it, which raises on the others. The caller then runs that
  one call again in Python, which gives the answer or the error;
- anything else. The function is *refused*, and the model runs in Python.

Floats agree to rounding.

Start at `statements`, which hands each statement to the rules in `operators`, `indexing` or `calls`. The rules learn
what a variable is from an `Editor`, and add their `guards` through it. A *type* is numba's, and a *class* is Python's.
"""
