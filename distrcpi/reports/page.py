"""An HTML page with its figures inside it. All text is escaped, here and nowhere else."""

import base64
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from distrcpi.core.errors import InputError
from distrcpi.storage.files import replacing

_INDEX = "index.html"
_PANELS_ACROSS = 3
_MOST_TICKS = 12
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
        self.title = ""
        self._folder = folder
        self._elements: list[str] = []
        self._images: dict[str, bytes] = {}

    def heading(self, text: str) -> None:
        self._elements.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._elements.append(f"<p>{escape(text)}</p>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [_table_row("th", header)]
        lines += [_table_row("td", map(brief, row)) for row in rows]
        self._elements.append(f"<div><table>{''.join(lines)}</table></div>")

    @contextmanager
    def figure(self, name: str, caption: str, panels: int = 1) -> Iterator[list[Axes]]:
        """A plot to draw on for each panel."""
        columns = min(panels, _PANELS_ACROSS)
        rows = math.ceil(panels / columns)
        inches = (7, 4.2) if panels == 1 else (4.2 * columns, 3.4 * rows)
        image = io.BytesIO()
        with matplotlib.rc_context(_LOOK):
            figure = Figure(inches, layout="constrained")
            yield [figure.add_subplot(rows, columns, i + 1) for i in range(panels)]
            figure.savefig(image, format="png", dpi=100)
        self._add_image(name, caption, image.getvalue())

    def write(self) -> Path:
        title = escape(self.title)
        head = f"{_OPENING}{title}</title><style>{_STYLE}</style><h1>{title}</h1>"
        html = "\n".join([head, *self._elements])
        files = {_INDEX: html.encode()} | self._images
        self._prepare_folder(files)
        for name, content in files.items():
            with replacing(self._folder / name) as file:
                file.write(content)
        return self._folder / _INDEX

    def _add_image(self, name: str, caption: str, png: bytes) -> None:
        earlier = sum(file.startswith(name) for file in self._images)
        self._images[f"{name}-{earlier + 1}.png" if earlier else f"{name}.png"] = png
        encoded = base64.b64encode(png).decode()
        self._elements.append(f'<img alt="{escape(caption)}" src="data:image/png;base64,{encoded}">')
        self.text(caption)

    def _prepare_folder(self, names: Iterable[str]) -> None:
        """Only the files of an earlier report may be replaced."""
        try:
            taken = [name for name in names if (self._folder / name).exists()]
            if taken and not _is_our_page(self._folder / _INDEX):
                raise InputError(f"{self._folder / taken[0]} is not part of a distrcpi report. Move it away first.")
            self._folder.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self._folder}: {error.strerror}.") from error


def _table_row(tag: str, texts: Iterable[str]) -> str:
    entries = "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
    return f"<tr>{entries}</tr>"


def _is_our_page(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    return content.startswith(_OPENING.encode()) and _STYLE.encode() in content


def brief(value: object) -> str:
    if value is None:
        return "default"
    if isinstance(value, float):
        return f"{value:.5g}" if math.isfinite(value) else "none"
    return str(value)


def label_ticks(axis: Axis, values: Sequence[object]) -> None:
    """The places 0, 1, 2, ... stand for these values."""
    every = math.ceil(len(values) / _MOST_TICKS)
    axis.set_ticks(range(0, len(values), every), [brief(value) for value in values[::every]])
