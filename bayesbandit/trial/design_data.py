"""Reading a data file as a design says that it is spelled."""

from collections.abc import Sequence

from bayesbandit.core.data import Rows
from bayesbandit.core.errors import DataError
from bayesbandit.core.support import Support
from bayesbandit.core.table import TableSource
from bayesbandit.fitting.observations import read_rows
from bayesbandit.trial.design import Design

SUPPORTS = {
    "binary": Support.BINARY,
    "normal": Support.REAL,
    "count": Support.COUNT,
    "ordinal": Support.COUNT,
    "survival": Support.POSITIVE,
}


def period_labels(design: Design) -> tuple[str, ...]:
    """Period 1 ends at the first look."""
    return tuple(str(look + 1) for look in range(len(design.looks)))


def read_design_rows(
    design: Design, source: TableSource, covariates: Sequence[str], labels: Sequence[str] = ()
) -> Rows:
    """`labels` names covariates that are labels even where they are numbers."""
    levels = {"arm": design.arms} | ({"outcome": design.outcome.levels} if design.outcome.levels else {})
    if design.openings.any() and "period" in covariates:
        levels["period"] = period_labels(design)
    columns = design.columns.model_copy(update={"labels": (*design.columns.labels, *labels)})
    try:
        return read_rows(source, columns, SUPPORTS[design.outcome.kind], covariates, levels)
    except DataError as error:
        if "has no column 'period'" in str(error):
            raise DataError(
                f"{error} This design compares arms within periods: add a column `period`, with 1 for those "
                "randomised before the first look, 2 for those before the second, and so on."
            ) from None
        if "has no column" in str(error):
            raise DataError(f"{error} The design's [columns] table says how your file names them.") from None
        raise
