"""One look for all plots. Users' text is drawn as typed, never as mathematics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe & Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7A5195", "#8C6D31")
GREY, INK = "#8A939B", "#1C2530"

_STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "font.size": 9,
    "grid.color": "#E4E8EB",
    "legend.frameon": False,
    "svg.hashsalt": "bayesbandit",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": INK,
    "ytick.color": INK,
}


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE):
        yield


@contextmanager
def axes(given: Axes | None = None, size: tuple[float, float] = (7.2, 3.4)) -> Iterator[Axes]:
    """The axes to draw on, in the house style: the caller's, or those of a new figure that needs no screen."""
    with styled():
        yield given or Figure(figsize=size, layout="constrained").add_subplot()


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]
