"""Self-contained HTML pages. Templates extend `templates/base.html`, and everything they print is escaped."""

import base64
import functools
import io
import os
import re
from importlib import metadata
from typing import Any

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesbandit.core.files import replacing
from bayesbandit.report import numbers
from bayesbandit.report.style import styled


def image(plot: Figure | Axes) -> str:
    """A plot as the `src` of an image. Inside an image, an SVG can run nothing."""
    figure, drawn = plot if isinstance(plot, Figure) else plot.get_figure(root=True), io.BytesIO()
    assert figure is not None
    with styled():
        figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    # A control character in a user's name would make the XML unreadable.
    svg = re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b" ", drawn.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def versions(*packages: str) -> str:
    return ", ".join(
        f"{name} {metadata.version(name)}" for name in ("bayesbandit", "numpy", "scipy", "numba", *packages)
    )


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def write_page(path: str | os.PathLike[str], html: str, private: bool = False) -> None:
    with replacing(path, private) as file:
        file.write(html.encode())


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesbandit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        f.__name__: f
        for f in (numbers.percent, numbers.probability, numbers.number, numbers.estimated, image)
    }
    return environment
