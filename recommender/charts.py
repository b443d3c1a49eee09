"""Render Matplotlib figures as inline SVG images, which need no script and so suit a strict CSP."""

import io
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from threading import Lock

# Lazy, so that a process that renders no chart never imports Matplotlib.
lazy from matplotlib import style
lazy from matplotlib.figure import Figure

COLOURS = [
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#000000", "#777777", "#882255"),
]
"""The colour-blind-safe palette of Okabe and Ito, extended with Tol's wine."""
STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler('color', {COLOURS})",
    "legend.frameon": False,
    # Labels contain catalogue text, where a dollar sign must not start mathtext.
    "text.parse_math": False,
    "svg.fonttype": "none",
}
INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
"""Matplotlib writes these unescaped, and one of them makes the whole SVG unparseable."""
_style_lock = Lock()


class SafeHtml(str):
    """Escaped HTML. Django and Jinja do not escape an object that has `__html__` again."""

    def __html__(self) -> str:
        return self

    def __str__(self) -> str:
        # Django's templates call `str` before they look for `__html__`.
        return self


@dataclass
class Chart:
    """A figure to draw on, and its `<img>` element, which is set when `render_chart` exits."""

    figure: Figure
    html: str = ""


@contextmanager
def render_chart(alt_text: str, width: float = 4, height: float = 2.6) -> Iterator[Chart]:
    """Yield a chart of `width` by `height` inches, and set its `html` on exit.

    Matplotlib's style is global, so a lock serialises the blocks. Do not nest them.
    """
    with _style_lock, style.context(STYLE):
        chart, svg = Chart(Figure((width, height), layout="constrained")), io.StringIO()
        yield chart
        chart.figure.savefig(svg, format="svg", metadata={"Date": None})
    encoded_svg = b64encode(INVALID_XML_CHARACTERS.sub("", svg.getvalue()).encode()).decode()
    source = f"data:image/svg+xml;base64,{encoded_svg}"
    chart.html = SafeHtml(f'<img class="chart" alt="{escape(alt_text)}" src="{source}">')
