"""The building blocks of the rule model, of which a large load makes and hashes a million."""

import dataclasses
import enum
from collections.abc import Callable
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def frozen(*, order: bool = False) -> Callable[[type[T]], type[T]]:
    """A hashable dataclass that mypy keeps immutable.

    With `dataclass(frozen=True)` the interpreter would too, but each field would cost ten times as much
    to set.
    """
    return dataclasses.dataclass(slots=True, unsafe_hash=True, order=order)


class Keyword(enum.Enum):
    """An enum that is hashed without a call into Python."""

    __hash__ = object.__hash__
