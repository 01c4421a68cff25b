"""How compiled code sees a Python object.

The object's attributes are packed into 64-bit words (see `packing`). A `View` is the numba type of a pointer to such
words. It knows each attribute's offset and each method's code, so `self.rate` is a load and `self.helper(x)` an
inlined call (see `attributes`).
"""

import hashlib
from typing import NamedTuple

from numba import types
from numba.core.datamodel import DataModelManager
from numba.extending import models, register_model

from distrcpi.compiler.frozen import FrozenFunction
from distrcpi.compiler.intrinsics import WORD

type FieldType = types.Type | FrozenFunction
"""The second is for an attribute that holds a plain function, or a static method."""


class Field(NamedTuple):
    kind: FieldType
    offset: int
    """In words."""


class View(types.Type):
    """`python_numbers` names the fields and methods whose values are Python's numbers, not NumPy's.

    An array among them stands for a list or a tuple, and may hold both integers and floats.
    """

    def __init__(
        self, class_name: str, fields: dict[str, Field], methods: dict[str, FrozenFunction], python_numbers: list[str]
    ) -> None:
        self.fields = fields
        self.methods = methods
        self.python_numbers = python_numbers
        layout = [(name, field.kind.name, field.offset) for name, field in fields.items()]
        code = [(name, method.digest) for name, method in methods.items()]
        digest = hashlib.sha256(repr((layout, code, python_numbers)).encode()).hexdigest()[:24]
        super().__init__(f"{class_name}_{digest}")


@register_model(View)
class _ViewModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, view: View) -> None:
        super().__init__(manager, view, WORD.as_pointer())


class Views(types.Opaque):
    """Those of the objects in a table (see `tables`). As an attribute it takes no words."""

    def __init__(self, each: list[View]) -> None:
        self.each = each
        super().__init__(f"Views({', '.join(view.name for view in each)})")


register_model(Views)(models.OpaqueModel)


def is_view_method(kind: types.Type) -> bool:
    return isinstance(kind, types.BoundFunction) and isinstance(kind.this, View)


def method_name(method: types.BoundFunction) -> str:
    """Of a method of a view."""
    _, name = method.typing_key
    return name


def frozen_method(method: types.BoundFunction) -> FrozenFunction:
    return method.this.methods[method_name(method)]
