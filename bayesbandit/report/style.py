"""One look for all plots. Users' text is drawn as typed, never as mathematics."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

# Okabe & Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7A5195", "#8C6D31")
GREY, INK = "#8A939B", "#1C2530"
_LEGEND_LETTERS = 62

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
    "svg.fonttype": "none",
    "svg.hashsalt": "bayesbandit",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": INK,
    "ytick.color": INK,
}


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # In an SVG, the reader's browser draws the letters that Matplotlib's own font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@contextmanager
def axes(given: Axes | None = None, size: tuple[float, float] = (7.2, 3.4)) -> Iterator[Axes]:
    """The axes to draw on, in the house style: the caller's, or those of a new figure that needs no screen."""
    with styled():
        yield given or Figure(figsize=size, layout="constrained").add_subplot()


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def short(name: str, width: int = 22) -> str:
    """A name that fits in a plot. Long names often differ only at the end, so the middle is left out."""
    name = " ".join("".join(char if char.isprintable() else " " for char in name).split())
    return name if len(name) <= width else f"{name[: width - width // 3 - 1]}…{name[-(width // 3) :]}"


def legend_below(ax: Axes, handles: Mapping[str, Any], columns: int | None = None) -> None:
    """Under the axis title, where it hides no data."""
    names = [short(name) for name in handles]
    in_one_row = sum(len(name) + 6 for name in names) <= _LEGEND_LETTERS
    fitting = len(names) if in_one_row else _LEGEND_LETTERS // (max(map(len, names)) + 6)
    under = ScaledTranslation(0, -0.45 if ax.get_xlabel() else -0.25, ax.figure.dpi_scale_trans)
    ax.legend(
        list(handles.values()),
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + under,
        ncols=max(columns or fitting, 1),
        fontsize=8,
        borderaxespad=0,
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.5,
    )


def in_percent(axis: Axis) -> None:
    """Label an axis of chances."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda chance, _: f"{100 * chance:.6g}%")
