"""Tables of text, for a terminal and for a notebook."""

import importlib
from abc import ABC, abstractmethod
from html import escape
from typing import Any


def printable(text: object) -> str:
    """A name on one line, with control characters spelt out."""
    return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in str(text))


def frame(columns: dict[str, Any], index: Any) -> Any:
    """A pandas data frame. pandas is imported only now, since it is optional."""
    return importlib.import_module("pandas").DataFrame(columns, index=index)


class Tabular(ABC):
    """A result that prints as a table."""

    @abstractmethod
    def _layout(self) -> tuple[str, list[list[str]], list[str]]:
        """The title, the rows from the header on, and the lines below."""

    def __repr__(self) -> str:
        title, cells, footer = self._layout()
        cells = [list(map(printable, row)) for row in cells]
        first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths, strict=True)])
            for name, *rest in cells
        ]
        rule = "-" * len(lines[0])
        return "\n".join([title, lines[0], rule, *lines[1:], rule, *footer])

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            rest = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells[1:])
            return f"<tr><th>{escape(cells[0])}</th>{rest}</tr>"

        title, (header, *body), footer = self._layout()
        # The classes keep a notebook from reading dollar signs in names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table>'
            f"<caption>{escape(title)}</caption><thead>{row(header, 'th')}</thead>"
            f"<tbody>{''.join(row(it, 'td') for it in body)}</tbody>"
            f"</table><p>{'<br>'.join(map(escape, footer))}</p></div>"
        )
