"""The `bayesbandit` command."""

import importlib
import io
import sys

import typer

from bayesbandit.core.errors import BayesBanditError

# Each is a module here with a function `command`, or a Typer `app` of subcommands. None imports the library
# before it runs, which keeps --help quick.
_COMMANDS = ("new", "simulate", "calibrate", "sweep", "analyse", "evaluate", "trial", "field")

app = typer.Typer(
    help="Design, simulate, run and analyse Bayesian adaptive trials.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in _COMMANDS:
    _module = importlib.import_module(f"bayesbandit.cli.{_name}")
    if hasattr(_module, "app"):
        app.add_typer(_module.app, name=_name, short_help=_module.app.info.help)
    else:
        app.command(_name, short_help=_module.command.__doc__.partition("\n")[0])(_module.command)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not cost the results.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(arguments, prog_name="bayesbandit")
    except BayesBanditError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
