"""`bayesbandit field`: variety trials."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayesbandit.cli import field_options as o
from bayesbandit.cli.options import AsJson, Force, Seed, Workers
from bayesbandit.cli.output import print_json, print_table, print_text, refuse_overwrite
from bayesbandit.cli.running import CheckpointFolder, Scheduler, running
from bayesbandit.core.errors import InputError

if TYPE_CHECKING:
    from bayesbandit.report.field_tables import TextTable

app = typer.Typer(
    help="Variety trials: analyse harvests, plan a season, replay the past.", no_args_is_help=True
)

_ROWS_SHOWN = 40
_ROWS_SHOWN_BY_SITE = 10


@app.command()
def analyse(
    context: typer.Context,
    data: o.Harvests,
    trait: o.Trait = "yield",
    entry: o.Entry = None,
    site: o.Site = None,
    year: o.Year = None,
    trial: o.Trial = None,
    rep: o.Rep = None,
    block: o.Block = None,
    row: o.Row = None,
    col: o.Col = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    better: o.Better = "higher",
    checks: o.Checks = None,
    margin: Annotated[str, typer.Option(help='How far to beat the checks: a number, or such as "5%".')] = "0",
    top: o.Top = None,
    risk: o.Risk = 0.1,
    on_offer: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Choose only among these.")
    ] = None,
    last_season: Annotated[
        bool, typer.Option("--last-season", help="Choose among the latest year's entries.")
    ] = False,
    spatial: Annotated[bool, typer.Option("--spatial", help="Fit row and column effects.")] = False,
    trial_variances: Annotated[
        bool, typer.Option("--trial-variances", help="Fit an error variance for each trial.")
    ] = False,
    stability: Annotated[
        bool, typer.Option("--stability", help="Let entries differ in how far they stray.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(metavar="FILE.py:FUNCTION", help="Your own PyMC model.")
    ] = None,
    draws: Annotated[int, typer.Option(help="Draws in each of four chains.")] = 1000,
    by_site: Annotated[bool, typer.Option("--by-site", help="Also rank the entries at each site.")] = False,
    show_all: Annotated[bool, typer.Option("--all", help="Print every row of long tables.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Also write the ranking as CSV, or all tables as xlsx.")
    ] = None,
    report: o.Report = None,
    force: Force = False,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Rank the entries, allowing for sites, years and blocks.

    Columns that are not named are looked for under their usual names; "none" leaves one out.
    """
    _check_outputs({out: (".csv", ".xlsx"), report: (".html", ".htm")}, data, force)
    from bayesbandit.field.analysis import analyse_field
    from bayesbandit.report import field_tables as tables

    options = _passed_on(context, "by_site", "show_all", "out", "report", "force")
    analysis = analyse_field(data, **options)
    if out:
        analysis.write(out, overwrite=True)
    if report:
        _write_report(analysis, report)
    if as_json:
        print_json(analysis.to_dict(by_site))
        return
    print_text(tables.overview(analysis))
    _print(tables.ranking_table(analysis), None if show_all else _ROWS_SHOWN)
    for table in tables.site_tables(analysis) if by_site else ():
        _print(table, None if show_all else _ROWS_SHOWN_BY_SITE)
    for table in (tables.trial_table(analysis), tables.variance_table(analysis)):
        _print(table, None if show_all else _ROWS_SHOWN)
    _print_notes([tables.sampling(analysis), *(f"Note: {note}" for note in analysis.notes)])


@app.command()
def plan(
    season: Annotated[Path, typer.Argument(metavar="SEASON", help="The season, a TOML file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="BOOK", help="The field book to write: xlsx or CSV.")
    ] = None,
    report: o.Report = None,
    force: Force = False,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Choose next season's entries for each site, and write the field book."""
    from bayesbandit.field.book import book_paths
    from bayesbandit.field.plan import plan_season
    from bayesbandit.field.season import Season
    from bayesbandit.report import field_tables as tables

    settings = Season.from_file(season)
    books: dict[Path | None, tuple[str, str]] = dict.fromkeys(
        book_paths(out) if out else (), (".csv", ".xlsx")
    )
    _check_outputs({**books, report: (".html", ".htm")}, map(Path, settings.history), force)
    planned = plan_season(settings, seed=seed)
    written = planned.write(out, overwrite=force) if out else []
    if report:
        _write_report(planned, report)
    if as_json:
        print_json(planned.to_dict() | {"files": list(map(str, written))})
        return
    print_text(tables.plan_overview(planned))
    _print(tables.allocation_table(planned), None)
    hint = f"Nothing is written yet. For this plan's field book, add --seed {planned.seed} --out book.xlsx."
    done = f"Wrote {', '.join(map(str, written))}." if written else hint
    _print_notes([*(f"Note: {note}" for note in planned.notes), done])


@app.command()
def replay(
    context: typer.Context,
    data: o.Harvests,
    trait: o.Trait = "yield",
    entry: o.Entry = None,
    site: o.Site = None,
    year: o.Year = None,
    trial: o.Trial = None,
    rep: o.Rep = None,
    block: o.Block = None,
    missing: o.Missing = None,
    sheet: o.Sheet = None,
    decimal: o.Decimal = None,
    better: o.Better = "higher",
    checks: o.Checks = None,
    top: o.Top = None,
    keep: Annotated[
        float, typer.Option(help="Entries that a trial has room for: a number, or a share.")
    ] = 0.5,
    simulate: Annotated[
        int | None, typer.Option(metavar="SEASONS", help="Replay seasons drawn from the posterior.")
    ] = None,
    rule: Annotated[
        str, typer.Option(metavar="thompson|bayes-ucb|top-two", help="The adaptive rule.")
    ] = "thompson",
    goal: Annotated[
        str, typer.Option(metavar="best|yield", help="Find the best entries, or protect yield.")
    ] = "best",
    risk: o.Risk = 0.1,
    caution: Annotated[float, typer.Option(help="The weight of the downside in the yield goal.")] = 0.5,
    replicates: Annotated[int, typer.Option(help="How many times to replay.")] = 100,
    seed: Seed = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    checkpoint: CheckpointFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show what adapting would have gained over an equal design with the same plots."""
    from bayesbandit.field.replay import replay_seasons
    from bayesbandit.report import field_tables as tables

    options = _passed_on(context, "seed", "workers", "scheduler", "checkpoint")
    with running(seed, workers, scheduler, checkpoint) as (seed, runner):
        replayed = replay_seasons(data, seed=seed, runner=runner, **options)
    if as_json:
        print_json(replayed.to_dict())
        return
    print_text(tables.replay_overview(replayed))
    _print(tables.replay_table(replayed), None)


def _passed_on(context: typer.Context, *own: str) -> dict[str, Any]:
    """The options that the library's function takes under the same names."""
    given = context.params.items()
    return {
        name: value for name, value in given if name not in ("data", "as_json", *own) and value is not None
    }


def _check_outputs(suffixes: dict[Path | None, tuple[str, str]], inputs: Iterable[Path], force: bool) -> None:
    """Before the work starts, so that a refusal leaves nothing half written."""
    read = {path.resolve() for path in inputs}
    for path, allowed in suffixes.items():
        if path is None:
            continue
        if path.suffix.lower() not in allowed:
            raise InputError(f"{path} must end in {' or '.join(allowed)}.")
        if path.resolve() in read:
            raise InputError(f"{path} holds a harvest that is being read. Choose another name.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
        refuse_overwrite(path, force)


def _write_report(result: Any, path: Path) -> None:
    from bayesbandit.report.field_report import write_field_report

    write_field_report(result, path, overwrite=True)


def _print(table: "TextTable", most: int | None) -> None:
    if table.rows:
        print_table(table.header, table.rows[:most], table.title)
        if most and len(table.rows) > most:
            print_text(f"… and {len(table.rows) - most:,} more, which --all shows.")
        if table.caption:
            print_text(table.caption)


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print()
        print_text(note)
