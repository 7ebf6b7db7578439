"""Plain-text tables."""

from collections.abc import Iterable, Sequence


def aligned(rows: Iterable[Sequence[object]], sides: str = "<") -> list[str]:
    """The lines of a table. ``sides`` aligns the first columns, and the rest align right."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    forms = [
        f"{side}{width}" for side, width in zip(sides.ljust(len(widths), ">"), widths, strict=True)
    ]
    return ["  ".join(map(format, row, forms)).rstrip() for row in cells]
