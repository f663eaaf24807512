"""Reading a file of participants to enrol."""

from bayesbandit.conduct.enrolment import Applicant, latest_covariates, read_covariates
from bayesbandit.conduct.ledger import Pages
from bayesbandit.conduct.protocol import Protocol
from bayesbandit.conduct.typed import id_key, typed_id
from bayesbandit.core.errors import InputError
from bayesbandit.core.table import Table, TableSource, read_table
from bayesbandit.fitting.columns import Columns
from bayesbandit.fitting.observations import read_arms, read_ids, selected_table


def id_columns(columns: Columns) -> tuple[str, ...]:
    return columns.id or ("id",)


def ids_in(table: Table, columns: Columns) -> list[str]:
    ids = read_ids(table, columns) or []
    for row, text in enumerate(ids):
        try:
            typed_id(text)
        except InputError as error:
            table.refuse(row, id_columns(columns)[0], str(error))
    return ids


def list_table(source: TableSource, protocol: Protocol) -> Table:
    """The design's `where` picks the rows of outcomes, and applies to a list only if that has its columns."""
    columns = protocol.design.columns
    wanted = [*id_columns(columns), *_covariate_columns(protocol).values()]
    table = read_table(source, wanted, decimal=columns.decimal, sheet=columns.sheet)
    return selected_table(table, columns, wanted) if all(name in table for name in columns.where) else table


def applicants_in(table: Table, protocol: Protocol, pages: Pages) -> list[Applicant]:
    columns, arms = protocol.design.columns, protocol.arms
    baskets: list[str | None] = [None] * len(table)
    if protocol.stored["baskets"] and len(arms) > 1:
        named = columns.model_copy(update={"arm": ("basket",)}) if "basket" in table else columns
        baskets = [arms[code] for code in read_arms(table, named, arms)[0]]
    covariates = read_covariates(table, _covariate_columns(protocol), protocol, latest_covariates(pages))
    ids = ids_in(table, columns)
    _refuse_lost_zeros(table, id_columns(columns)[0], ids, pages)
    return list(map(Applicant, ids, covariates, baskets))


def _refuse_lost_zeros(table: Table, column: str, ids: list[str], pages: Pages) -> None:
    """A spreadsheet saves 007 as 7, and the list would then randomise everyone a second time."""
    padded, keys = pages.zero_padded(), dict.fromkeys(map(id_key, ids))
    for row, text in enumerate(ids):
        if (twin := padded.get(text)) and twin not in keys and not pages.about(text):
            table.refuse(
                row,
                column,
                f"{text!r} is not enrolled, but {twin!r} is: a spreadsheet may have dropped the zeros. "
                "Put them back or, if this is someone else, enrol them by themselves.",
            )


def _covariate_columns(protocol: Protocol) -> dict[str, str]:
    return {name: protocol.design.columns.covariates.get(name, name) for name in protocol.covariates}
