"""An HTML page with its figures inside it. All text is escaped, here and nowhere else."""

import base64
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from distrcpi.core.errors import InputError
from distrcpi.storage.files import replacing

_LOOK = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
_OPENING = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>'
)
"""With the style, it tells our pages from others', so a change to either leaves older reports unrecognised."""
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
img { max-width: 100% } div { overflow-x: auto } h2 { margin-top: 2rem }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .6rem; border-bottom: 1px solid #ddd; text-align: left }
"""


class Page:
    def __init__(self, folder: Path) -> None:
        self.title, self._folder = "", folder
        self._parts: list[str] = []
        self._images: dict[str, bytes] = {}

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        lines = ["".join(f"<th>{escape(name)}</th>" for name in header)]
        lines += ["".join(f"<td>{escape(brief(value))}</td>" for value in row) for row in rows]
        self._parts.append(f"<div><table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table></div>")

    @contextmanager
    def figure(self, name: str, caption: str, panels: int = 1, across: int = 3) -> Iterator[list[Any]]:
        """Axes to draw on."""
        columns = min(panels, across)
        rows = -(-panels // columns)
        with matplotlib.rc_context(_LOOK):
            figure = Figure(
                (7 if panels == 1 else 4.2 * columns, 4.2 if panels == 1 else 3.4 * rows), layout="constrained"
            )
            yield [figure.add_subplot(rows, columns, i + 1) for i in range(panels)]
            figure.savefig(image := io.BytesIO(), format="png", dpi=100)
        self._images[f"{name}.png"] = image.getvalue()
        encoded = base64.b64encode(image.getvalue()).decode()
        self._parts.append(f'<img alt="{escape(caption)}" src="data:image/png;base64,{encoded}">')
        self.text(caption)

    def write(self) -> Path:
        title, index = escape(self.title), self._folder / "index.html"
        head = f"{_OPENING}{title}</title><style>{_STYLE}</style><h1>{title}</h1>"
        files = {index.name: "\n".join([head, *self._parts]).encode()} | self._images
        try:
            taken = [name for name in files if (self._folder / name).exists()]
            if taken and not _is_our_page(index):
                raise InputError(f"{self._folder / taken[0]} is not part of a distrcpi report. Move it away first.")
            self._folder.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self._folder}: {error.strerror}.") from error
        for name, content in files.items():
            with replacing(self._folder / name) as file:
                file.write(content)
        return index


def _is_our_page(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    return content.startswith(_OPENING.encode()) and _STYLE.encode() in content


def brief(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return "none"
    return "default" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)
