"""The hypothesis tests under each robustness variant."""

from typing import Any

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from oilkernel.core.specification import HYPOTHESIS_TERMS, MOMENT_LABELS, QUANTILE_SUBREGIONS
from oilkernel.exhibits.labels import (
    REGION_LABELS,
    RETURN_LABELS,
    SLOPE_FORMATS,
    TEST_LABELS,
    describe_slopes,
    format_hypothesis_label,
    get_choice_label,
)
from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.style import BLACK, add_panel_titles, create_subplots
lazy from oilkernel.exhibits.latex import escape_latex, format_paragraph_column, span_columns
lazy from oilkernel.exhibits.table import Cell, Row, Table, add_total_columns, describe_significance_mark
lazy from oilkernel.studies.options import RobustnessOptions
lazy from oilkernel.studies.robustness import compare_variant_verdicts

COUNTED_HYPOTHESES = [name for name in HYPOTHESIS_TERMS if name not in {"H1", "H2", "H6_lagged_rise"}]
"""The regression hypotheses whose rejections the CSV file counts and the figure shows."""
_SLOPE_KEYS = [(moment, series) for moment in MOMENT_LABELS for series in RETURN_LABELS]


@register_table(
    "robustness",
    "robustness",
    "Each hypothesis under each alternative.",
    rule_name="robustness_table",
    inputs=("variants",),
    settings=("robustness", "inference.level", "regression.logs"),
)
def tabulate_variants(
    variants: pd.DataFrame, robustness: RobustnessOptions, horizon: int, level: float, logs: bool
) -> Table:
    """Tabulate each variant's p-values of H1 and H2, and its returns' slopes in the middle quantiles."""
    labels = {"main": "Main specification"} | {
        name: label for name, (label, _) in robustness.get_selected_variants().items()
    }
    frame = pd.DataFrame(
        {
            "variant": name,
            "label": labels[str(name)],
            **_summarize_variant(group),
            "left_out": group["left_out"].iloc[0],
        }
        for name, group in variants.groupby("variant", sort=False)
    )
    alternatives = frame[frame["left_out"] == ""].iloc[1:]
    frame = add_total_columns(
        frame, variants=len(alternatives), H1=alternatives["H1"].sum(), H2=alternatives["H2"].sum()
    )
    header = ["Specification", "Days", "H1", "H2", *[r"$+1\%$", r"$-1\%$"] * len(MOMENT_LABELS)]
    rows = [_make_variant_row(variant, len(header)) for _, variant in frame.iterrows()]
    note = (
        f"Each row changes one choice of the main specification at {horizon} days. The $p$-value of H1 is the largest "
        "against any benchmark, and that of H2 is for the null of a decreasing kernel; a choice that does not affect a "
        "test repeats its $p$-value. Days are those of the regressions. Slopes are means over the middle "
        "quantiles, with asterisks from the uniform test; a finding can pass a check in another range. "
        f"{describe_slopes(logs)} Alternatives that require a new bootstrap use {frame['replications'].min():,.0f} "
        f"resamples. {describe_significance_mark(level)}"
    )
    column_groups = [("", 2), ("$p$-value", 2), *((label, len(RETURN_LABELS)) for label in MOMENT_LABELS.values())]
    column_spec = "@{}" + format_paragraph_column("4.15cm", "0.8em") + r"r@{\hspace{9pt}}" * (len(header) - 1)
    caption = "Robustness of the tests and of the effects of returns"
    return Table(
        frame, caption, note, header, rows, column_spec, column_groups, font_size="footnotesize", column_padding=2
    )


def _make_variant_row(variant: pd.Series, column_count: int) -> Row:
    label = get_choice_label(variant["label"])
    if variant["left_out"]:
        reason = f"Not estimated: {escape_latex(variant['left_out'])}"
        return [label, span_columns(column_count - 1, format_paragraph_column("11cm"), reason)]
    p_values = (Cell(variant.name, f"{name}_p", "p", is_significant=variant[name]) for name in ("H1", "H2"))
    slopes = (
        Cell(
            variant.name,
            f"{moment}_{series}_slope",
            SLOPE_FORMATS[moment],
            is_significant=variant[f"{moment}_{series}_holds"],
        )
        for moment, series in _SLOPE_KEYS
    )
    return [label, Cell(variant.name, "rows", "0"), *p_values, *slopes]


def _summarize_variant(findings: pd.DataFrame) -> dict[str, Any]:
    if findings["left_out"].iloc[0]:
        return {}
    h1, h2, tests = findings.iloc[0], findings.iloc[1], _select_regional_tests(findings)
    middle_tests = tests[tests["region"] == "mid"].set_index(["moment", "hypothesis"]).to_dict("index")
    return {
        **tests[["first_day", "last_day", "rows"]].iloc[0],
        "H1": h1["holds"],
        "H1_verdict": h1["verdict"],
        "H1_share": h1["share"],
        "H2": h2["holds"],
        "H2_p": h2["p_value"],
        **tests.groupby("hypothesis")["holds"].sum()[COUNTED_HYPOTHESES],
        "changed": tests["changed"].sum() + h1["changed"] + h2["changed"],
        "tests": len(tests) + 2,
        "replications": tests["replications"].iloc[0],
        "H1_p": h1["p_value"],
        **{
            f"{moment}_{series}_{column}": middle_tests[moment, f"H3_{series}"][column]
            for moment, series in _SLOPE_KEYS
            for column in ("slope", "holds")
        },
    }


@register_figure(
    "robustness_map",
    "robustness",
    "The share of the specifications in which each test rejects.",
    inputs=("variants",),
    settings=("robustness",),
    caption="Robustness of the << horizon >>-day regression tests. Each cell gives the percentage of the "
    "specifications, the main one and its alternatives, in which the test rejects with the sign of the main estimate; "
    "darker cells have higher percentages. Rejections with the opposite sign are not counted, "
    "and H7 excludes any specification in first differences. An asterisk denotes that the test rejects in the "
    "main specification. The tail tests do not apply to the middle quantiles.",
)
def plot_robustness_map(variants: pd.DataFrame, robustness: RobustnessOptions) -> Figure:
    """Plot a grid for each moment, with a row for each hypothesis and a column for each quantile region."""
    shares = summarize_rejections(variants, robustness)
    figure, panels = create_subplots(1, len(MOMENT_LABELS), 2.6, sharey=True)
    for axes, moment in zip(panels, MOMENT_LABELS, strict=True):
        tests = shares[shares["moment"] == moment]
        grid = tests.pivot(index="hypothesis", columns="region", values="share")
        grid = grid.reindex(index=COUNTED_HYPOTHESES, columns=QUANTILE_SUBREGIONS)
        shades = grid.mask(grid > 0.5, (1 + grid) / 2)  # omits the greys on which neither black nor white is legible
        axes.pcolormesh(shades, cmap="Greys", vmin=-0.15, vmax=1.15, edgecolors="white", linewidth=1.5)
        for hypothesis, region, share, holds in tests[["hypothesis", "region", "share", "holds"]].to_numpy():
            x, y = QUANTILE_SUBREGIONS.index(region) + 0.5, COUNTED_HYPOTHESES.index(hypothesis) + 0.55
            text, color = f"{100 * share:.0f}{'*' if holds else ''}", "white" if share > 0.5 else BLACK
            axes.text(x, y, text, color=color, fontsize="small", ha="center", va="center")
        axes.set_xticks([0.5, 1.5, 2.5], [REGION_LABELS[region] for region in QUANTILE_SUBREGIONS])
        axes.set_xlabel("Quantiles")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    labels = [format_hypothesis_label(hypothesis, TEST_LABELS) for hypothesis in COUNTED_HYPOTHESES]
    panels[0].set_yticks([index + 0.5 for index in range(len(labels))], labels)
    panels[0].invert_yaxis()
    add_panel_titles(panels, MOMENT_LABELS.values())
    return figure


def summarize_rejections(variants: pd.DataFrame, robustness: RobustnessOptions) -> pd.DataFrame:
    """Return the main specification's regional tests, with the `share` of variants that reject with the same sign.

    The main specification counts as a variant. One that `compare_variant_verdicts` finds incomparable does not.
    """
    keys, tests = ["hypothesis", "moment", "region"], _select_regional_tests(variants)
    agreement = compare_variant_verdicts(variants, robustness).assign(main=True)
    comparable = agreement.melt(var_name="variant", ignore_index=False).dropna().reset_index()
    main = tests[tests["variant"] == "main"]
    tests = tests.merge(comparable).merge(main[[*keys, "sign"]], on=keys, suffixes=("", "_main"))
    tests["share"] = tests["holds"] & (tests["sign"] == tests["sign_main"])
    return main[[*keys, "holds"]].join(tests.groupby(keys)["share"].mean(), on=keys)


def _select_regional_tests(variants: pd.DataFrame) -> pd.DataFrame:
    return variants[variants["hypothesis"].isin(COUNTED_HYPOTHESES) & (variants["region"] != "all")]
