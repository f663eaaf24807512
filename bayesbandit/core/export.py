"""Building the DataTree that ArviZ reads."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from bayesbandit.core.errors import InputError

if TYPE_CHECKING:
    from xarray import DataTree

CHAINS = 4
MOST_CELLS = 400_000_000

_MARKOV_METHODS = ("nuts", "mcmc", "metropolis")


def check_size(rows: int, draws: int) -> None:
    """Refuse an export whose groups by observation would not fit in memory."""
    if rows * draws * CHAINS > MOST_CELLS:
        most = MOST_CELLS // (rows * CHAINS)
        raise InputError(
            f"{rows:,} rows by {CHAINS * draws:,} draws is too large to export. Pass draws={most}."
        )


def data_tree(
    groups: Mapping[str, Mapping[str, Any]],
    dims: Mapping[str, Sequence[str]],
    coords: Mapping[str, Sequence[Any]],
    method: str,
) -> "DataTree":
    """Arrays by (chain, draw, …) in their groups, labelled with how the draws were made."""
    from arviz_base import from_dict

    tree = from_dict(
        groups,
        dims={name: list(names) for name, names in dims.items()},
        coords={name: list(labels) for name, labels in coords.items()},
    )
    if method in _MARKOV_METHODS:
        draws = "Markov chains"
    else:
        kind = "exact" if method in ("conjugate", "prior") else "approximate"
        draws = f"{kind} and independent: R-hat and effective sample size are no evidence of accuracy"
    for node in (tree, tree["posterior"]) if "posterior" in tree.children else (tree,):
        node.attrs.update(inference_library="bayesbandit", method=method, draws=draws)
    return cast("DataTree", tree)
