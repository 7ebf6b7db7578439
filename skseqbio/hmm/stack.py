"""Parameters of many models at once, so that one array operation serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Stack:
    """A record whose arrays all have one row per model. Other fields apply to all models."""

    def take(self, rows: Any) -> Self:
        """The models that a slice, mask or index array selects."""
        taken = {
            name: value.take(rows) if isinstance(value, Stack) else value[rows]
            for name, value in self._stacked().items()
        }
        return replace(self, **taken)

    def join(self, others: Sequence[Self]) -> Self:
        """These models followed by the others."""
        joined: dict[str, Any] = {}
        for name, value in self._stacked().items():
            rest = [getattr(other, name) for other in others]
            is_stack = isinstance(value, Stack)
            joined[name] = value.join(rest) if is_stack else np.concatenate([value, *rest])
        return replace(self, **joined)

    def _stacked(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: v for name, v in values.items() if isinstance(v, np.ndarray | Stack)}
