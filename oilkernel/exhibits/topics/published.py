"""The paper's published numbers beside this run's."""

from collections import Counter
from collections.abc import Iterator

lazy import pandas as pd

from oilkernel.core.specification import MAIN_HORIZON, MOMENT_LABELS
from oilkernel.exhibits.labels import (
    FORECAST_MODEL_INLINE_LABELS,
    FORECAST_MODEL_LABELS,
    REGION_LABELS,
    RETURN_LABELS,
    TEST_LABELS,
    format_hypothesis_label,
)
from oilkernel.exhibits.registry import register_table
from oilkernel.exhibits.topics.findings import add_hypothesis_statements, describe_verdict
lazy from oilkernel.exhibits.latex import format_p_value, format_paragraph_column
lazy from oilkernel.exhibits.table import Cell, Panel, Row, Table, add_total_columns
lazy from oilkernel.market.metadata import MarketMetadata
lazy from oilkernel.studies.published import is_replication

_PANEL_TITLES = frozendict(
    contest_30="Forecast evaluation at 30 days, on one non-overlapping subsample (H1 is tested on all days)",
    moments_30="Distribution of the physical 30-day moments (volatility in % per year)",
    coefficients_30="Standardised coefficients (for the negative return, a negative one means that the moment rises)",
    effects_30="Effects of one standard deviation of the positive or negative part of the return",
    kernel_5="Pricing kernel at 5 days",
    kernel_30="Pricing kernel at 30 days",
    uniform_tests_30="Uniform tests, p-values",
    tail_tests_30="Tail tests (H5) by range of quantiles, without the Fang–Santos correction, p-values",
)
_KEY_LABELS = frozendict(
    **{moment: label.lower() for moment, label in MOMENT_LABELS.items()},
    **FORECAST_MODEL_LABELS,
    **{
        f"calibrated_vs_{model}": f"Calibrated against {label}" for model, label in FORECAST_MODEL_INLINE_LABELS.items()
    },
    **{hypothesis: format_hypothesis_label(hypothesis, TEST_LABELS) for hypothesis in TEST_LABELS},
    **{region: f"{label} quantiles" for region, label in REGION_LABELS.items()},
    **{f"{series}{lag}": label.lower() for series, label in RETURN_LABELS.items() for lag in ("", "_0")},
    **{
        f"{series}_{tail}": f"{label}, {REGION_LABELS[tail].lower()}"
        for series, label in RETURN_LABELS.items()
        for tail in ("low", "high")
    },
    mean_score="Mean log score",
    sd="Standard deviation",
    sd_score="SD of log scores",
    p10="Quantile 0.10",
    p90="Quantile 0.90",
    adf="Unit root, p",
    jarque_bera_p="Jarque–Bera, p",
    berkowitz_lr1_p="Berkowitz LR1, p",
    berkowitz_lr3_p="Berkowitz LR3, p",
    amisano_giacomini_p="Equal log scores, p",
    one_sd_gross_return="Size of the return",
)
_OUTCOME_LABELS = frozendict(
    {
        "repeated": "Both",
        "not repeated": "Original only",
        "only here": "This report only",
        "neither": "Neither",
        "same": "",  # a shape is not a test
        "different": "",
    }
)


def _includes_published_horizon(horizons: list[int]) -> bool:
    return MAIN_HORIZON in horizons


@register_table(
    "published",
    "report",
    "The published numbers beside this run's.",
    inputs=("comparison", "about"),
    horizon_condition=_includes_published_horizon,
)
@register_table("public_published", "public", "The published numbers beside the index's.", inputs=("comparison",))
def tabulate_published_comparison(comparison: pd.DataFrame, about: MarketMetadata | None = None) -> Table:
    """Tabulate each published number, and this run's value. `about` is None for an index."""
    replication = about is not None and is_replication(about)
    outcome_counts = Counter(comparison["outcome"])
    published_rejection_count = outcome_counts["repeated"] + outcome_counts["not repeated"]
    frame = add_total_columns(
        comparison.assign(
            kind="replication" if replication else "comparison",
            one_sd_return=comparison["ours"].where(comparison["column"] == "one_sd_gross_return") - 1,
        ),
        paper_rejections=published_rejection_count,
        repeated=outcome_counts["repeated"],
        only_here=outcome_counts["only here"],
    )
    rows: list[Row] = []
    for exhibit, title in _PANEL_TITLES.items():
        group = frame[frame["exhibit"] == exhibit]
        if len(group):
            rows += [Panel(title), *_make_comparison_rows(group)]
    if replication:
        caption, note = (
            "Published and replicated estimates",
            "This report uses USO options over the original sample period.",
        )
    else:
        caption = f"Published estimates and {'those of this report' if about else 'those from the volatility index'}"
        note = "The original study's values are for USO options, and ours for other data, so this is a "
        note += "comparison and not a replication."
    note += (
        " The published values are taken from a summary of the original study. MC SE is the Monte Carlo "
        "standard error that simulation or resampling adds to our value; it is blank if it rounds to zero or is not "
        "computed. SD is a standard deviation. A test over all "
        r"quantiles requires an effect at every level from 0.05 to 0.95. The last column compares the tests at the 5\% "
        f"level: this report confirms {outcome_counts['repeated']} of the {published_rejection_count} published "
        f"rejections, and rejects {outcome_counts['only here']} null hypotheses that the original does not. "
        "A rejection with the opposite of the published "
        "sign does not count as a confirmation, and two failures to reject are no evidence of agreement."
    )
    if about:
        note += (
            " Our effects use the standard deviation of the dependent variable in the regression sample, which omits "
            "days with a missing lag."
        )
    if about and "kernel_5" not in {*frame["exhibit"]}:
        note += " The original study's U-shaped pricing kernel at 5 days has no counterpart in this report."
    header = ["", "Statistic", "Original", "This report", "MC SE", "Rejected by"]
    column_spec = f"@{{}}{format_paragraph_column('4cm', '0.8em')}lr@{{\\quad}}r@{{\\quad}}r@{{\\quad}}l@{{}}"
    return Table(
        frame,
        caption,
        note,
        header,
        rows,
        column_spec,
        allow_page_breaks=True,
        font_size="footnotesize",
        column_padding=2.5,
    )


def _make_comparison_rows(entries: pd.DataFrame) -> Iterator[Row]:
    """Yield a row for each of `entries`. Entries of one published row are adjacent and share its label."""
    entries = entries.iloc[pd.factorize(entries["row"])[0].argsort(kind="stable")]
    for _, entry in entries.assign(is_first=~entries["row"].duplicated()).iterrows():
        published, is_test = entry["published"], pd.notna(entry["outcome"])
        decimals = published.partition(".")[2]
        number_format = "p" if is_test else str(len(decimals))
        if is_test and decimals and not published.startswith("<"):
            published = format_p_value(float(published))
        value = Cell(entry.name, "ours", number_format)
        if pd.notna(entry["one_sd_return"]):
            published, value = f"{float(published) - 1:.2%}", Cell(entry.name, "one_sd_return", "2%")
        label = "All models" if entry["row"] == "all" else _format_key(entry["row"])
        yield [
            label if entry["is_first"] else "",
            _format_key(entry["column"]),
            published.replace("-", "–"),
            value if pd.isna(entry["ours_text"]) else entry["ours_text"],
            Cell(entry.name, "monte_carlo_error", "4") if entry["monte_carlo_error"] >= 0.00005 else "",
            _OUTCOME_LABELS[entry["outcome"]] if is_test else "",
        ]


def _format_key(key: str) -> str:
    parts = (
        f"quantile {part}" if part[0].isdigit() else _KEY_LABELS.get(part, part.replace("_", " "))
        for part in key.split(":")
    )
    text = ", ".join(parts)
    return text[0].upper() + text[1:]


@register_table(
    "published_verdicts", "report", "The verdict on each hypothesis beside the published one.", inputs=("survival",)
)
def tabulate_published_verdicts(survival: pd.DataFrame, horizon: int) -> Table:
    """Tabulate the paper's verdict and this run's, for the hypotheses that hold in either."""
    columns = ["hypothesis", "moment", "paper", "paper_signs", "here", "signs", "agrees_with_paper"]
    frame = add_hypothesis_statements(survival.loc[survival["agrees_with_paper"].notna(), columns])
    rows: list[Row] = []
    for hypothesis, group in frame.groupby("hypothesis", sort=False):
        rows.append(Panel(format_hypothesis_label(str(hypothesis))))
        for _, moment, paper, paper_signs, here, signs, agrees in group[columns].to_numpy():
            verdicts = (
                describe_verdict(str(hypothesis), paper, paper_signs),
                describe_verdict(str(hypothesis), here, signs),
            )
            agreement = "No" if not agrees else "Yes (sign unknown)" if "?" in paper_signs else "Yes"
            rows.append([MOMENT_LABELS.get(moment, ""), *verdicts, agreement])
    note = (
        f"We compare our {horizon}-day results with the published {MAIN_HORIZON}-day ones. An entry gives the sign of "
        "a significant effect and the quantiles in which it is significant. For H5, it gives those in which the "
        "absolute effect is significantly larger than in the middle quantiles; the effect itself need not be "
        "significant. Two results agree if they are significant "
        "in a common range, without conflicting signs. The original study's verdicts follow its own criteria, and are "
        "for USO options. Results that are significant in neither study are omitted."
    )
    if (frame["agrees_with_paper"].astype(bool) & frame["paper_signs"].str.contains("?", regex=False)).any():
        note += " ``Sign unknown'' means that our source does not give the published sign."
    header = ["", "Original study", "This report", "Agreement"]
    column_spec = f"l{format_paragraph_column('4.9cm', '0.8em') * 2}l"
    return Table(
        frame,
        "Results of the original study and of this report",
        note,
        header,
        rows,
        column_spec,
        font_size="footnotesize",
    )
