"""The argument parser, and the conversion of parsed arguments to settings and market data."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

lazy import pandas as pd

from oilkernel.core.errors import InputError
lazy from oilkernel.market.dataset import Market
lazy from oilkernel.market.io.datetimes import parse_user_date
lazy from oilkernel.market.io.formats import DataSources
lazy from oilkernel.market.loader import load_market
lazy from oilkernel.settings import Settings, load_settings, parse_assignments

_FILE_OPTION_HELP = frozendict(
    quotes="option quotes",
    prices="the underlying's closing prices",
    rates="interest rates",
    market="a stock index's closing prices",
    index="a volatility index, such as OVX",
    controls="additional regressors, by date",
    rivals="forecasts of your own benchmark models",
    events="dates and labels of events, for the event study",
)
_DATE_OPTION_SETTINGS = frozendict(date="data.quote_date", expiry="data.expiry")


def parse_arguments(argv: Sequence[str]) -> Namespace:
    """Parse the command line. For `paper`, the arguments after "--" are stored in `extra`, for Snakemake."""
    argv, parser = list(argv), _build_parser()
    separator_index = argv.index("--") if "--" in argv else len(argv)
    snakemake_args = argv[separator_index + 1 :]
    arguments, unparsed = parser.parse_known_args(argv[:separator_index])
    if arguments.command == "paper" and not any(argument.startswith("-") for argument in unparsed):
        arguments.targets, arguments.extra = arguments.targets + unparsed, snakemake_args
    elif unparsed or snakemake_args:
        parser.error(f"unrecognized arguments: {' '.join(unparsed + argv[separator_index:])}")
    return arguments


def load_settings_from_arguments(arguments: Namespace) -> Settings:
    """Load the settings from --config, overridden by --set and by the file and date options."""
    overrides = parse_assignments(arguments.set)
    for kind in _FILE_OPTION_HELP:
        if paths := getattr(arguments, kind, None):
            overrides[f"files.{kind}"] = paths
    for option, setting in _DATE_OPTION_SETTINGS.items():
        if text := getattr(arguments, option, None):
            overrides[setting] = f"{parse_user_date(text):%Y-%m-%d}"
    return load_settings(arguments.config, overrides)


def load_market_from_settings(settings: Settings, spot: float | None, **sample_overrides: object) -> Market:
    """Load the market for `check` and `day`. `spot`, the value of --spot, replaces the prices files."""
    files, quote_date = settings.files, settings.data.quote_date
    if not files.quotes:
        raise InputError("there are no quotes: pass them with --quotes")
    prices: DataSources | None = files.prices or None
    if spot is not None:
        if not quote_date or not spot > 0:
            raise InputError("--spot must be positive, and requires --date")
        prices = pd.DataFrame({"date": [quote_date.isoformat()], "close": [spot]})
    sample = dict(settings.sample) | ({"start": quote_date, "end": quote_date} if quote_date else {}) | sample_overrides
    return load_market(
        files.quotes, prices, files.rates or None, horizons=settings.horizons, **dict(settings.data), **sample
    )


def _build_parser() -> ArgumentParser:
    parser = ArgumentParser("oilkernel", description="From option quotes to pricing kernels and a finished report.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    paper = add_command("paper", "build the report, a stage or one exhibit; with no quotes, from a simulated market")
    paper.epilog = "Options after -- go to Snakemake: -- --dry-run, -- --forcerun contest_30, -- --profile DIR."
    _add_settings_options(paper, _FILE_OPTION_HELP)
    paper.add_argument("targets", nargs="*", metavar="TARGET", help="see 'oilkernel targets' (default: everything)")
    _add_output_option(paper, "results", "the results directory")
    paper.add_argument(
        "--cores", type=_parse_core_count, default="all", metavar="N", help="the number of parallel jobs (default: all)"
    )
    paper.add_argument("--verbose", action="store_true", help="show Snakemake's log")

    _add_settings_options(add_command("targets", "list the targets that can be built"), _FILE_OPTION_HELP)

    check = add_command("check", "show how the input files are parsed")
    _add_settings_options(check, _FILE_OPTION_HELP)
    _add_single_day_options(check)

    day = add_command("day", "fit one day's option chain, and compare its moments and probabilities with earlier days'")
    _add_settings_options(day, ["quotes", "prices", "rates"])
    _add_single_day_options(day)
    _add_output_option(day, ".", "the directory for the figure")
    day.add_argument(
        "--format", choices=["text", "json", "csv"], default="text", help="of standard output; only text saves a figure"
    )

    simulate = add_command("simulate", "write the simulated market as raw vendor files")
    _add_settings_options(simulate, [])
    simulate.add_argument("output_directory", type=Path, metavar="DIR")

    verify = add_command("verify", "check a results directory")
    verify.add_argument("results_directory", type=Path, metavar="DIR")
    verify.add_argument("--against", type=Path, metavar="OTHER", help="compare every table with another directory's")
    verify.add_argument("--inputs", type=Path, metavar="DIR", help="the directory of the raw files, if they have moved")

    compare = add_command("compare", "write a short report that compares finished runs")
    compare.add_argument("results_directories", nargs="+", type=Path, metavar="DIR")
    _add_output_option(compare, "comparison", "the directory for the report")

    export = add_command("export", "write the daily returns, moments and indicators as one panel")
    export.add_argument("results_directory", type=Path, metavar="DIR")
    export.add_argument("--output", type=Path, required=True, metavar="FILE", help="a .csv, .dta or .xlsx file")

    archive = add_command("archive", "archive the code and results for a journal, without licensed data")
    archive.add_argument("results_directory", type=Path, metavar="DIR")
    archive.add_argument("--to", type=Path, metavar="FILE", help="the zip file (default: DIR/replication.zip)")
    return parser


def _add_settings_options(parser: ArgumentParser, file_kinds: Iterable[str]) -> None:
    for kind in file_kinds:
        help_text = f"{_FILE_OPTION_HELP[kind]}: a file, directory or glob pattern (repeatable)"
        parser.add_argument(f"--{kind}", action="append", metavar="PATH", help=help_text)
    parser.add_argument("--config", type=Path, metavar="FILE", help="a YAML settings file")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting (repeatable)")


def _add_single_day_options(parser: ArgumentParser) -> None:
    parser.add_argument("--date", metavar="YYYY-MM-DD", help="the day (default: the last), or an undated file's date")
    parser.add_argument("--expiry", metavar="YYYY-MM-DD", help="the only expiry to use, or that of a file with none")
    parser.add_argument("--spot", type=float, metavar="PRICE", help="the underlying's price on --date, if in no file")


def _add_output_option(parser: ArgumentParser, default: str, help_text: str) -> None:
    parser.add_argument("--out", type=Path, default=default, metavar="DIR", help=f"{help_text} (default: {default})")


def _parse_core_count(text: str) -> int:
    if text == "all":
        return os.process_cpu_count() or 1
    if not text.isdigit() or int(text) < 1:
        raise ArgumentTypeError(f"'{text}' is not 'all' or a positive integer")
    return int(text)
