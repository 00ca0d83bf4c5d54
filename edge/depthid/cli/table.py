"""Text in aligned columns."""

from collections.abc import Sequence


def format_row(cells: Sequence[str], widths: Sequence[int], gap: str = "  ") -> str:
    """One line, for output that is printed as it comes. A negative width aligns its cell to the right."""
    return gap.join(cell.rjust(-width).ljust(width) for cell, width in zip(cells, widths, strict=True))


def format_table(rows: Sequence[Sequence[str]], gap: str = "  ", *, markdown: bool = False) -> str:
    """Each column is as wide as its longest cell. In Markdown, the first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if markdown:
        rule = ["-" * width for width in widths]
        return "\n".join(f"| {format_row(row, widths, ' | ')} |" for row in (rows[0], rule, *rows[1:]))
    return "\n".join(format_row(row, widths, gap).rstrip() for row in rows)
