"""Rows of text as a table, for a terminal or for a notebook."""

import html
from collections.abc import Sequence

_CELL = '<{tag} style="text-align: left">{text}</{tag}>'


def plain_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns that are aligned on the left."""
    lines = [[" ".join(cell.split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def html_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], notes: Sequence[str] = ()
) -> str:
    """The table, with its title above and its notes below. All text is escaped."""
    head = f"<thead>{_row('th', header)}</thead>" if header else ""
    body = "".join(_row("td", row) for row in rows)
    below = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
    # Notebooks would typeset what stands between two dollar signs, but for these classes.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(title)}</strong></p>'
        f"<table>{head}<tbody>{body}</tbody></table>{below}</div>"
    )


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(_CELL.format(tag=tag, text=html.escape(cell)) for cell in cells)}</tr>"
