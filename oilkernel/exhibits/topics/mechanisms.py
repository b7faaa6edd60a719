"""Leverage and volatility feedback, the kernel regressions, and the conditional CAPM."""

import re

lazy import pandas as pd
lazy from matplotlib.figure import Figure

from oilkernel.exhibits.registry import register_figure, register_table
from oilkernel.exhibits.style import (
    BAND_ALPHA,
    BLACK,
    GREY,
    add_legend_below,
    add_panel_titles,
    add_reference_line,
    create_subplots,
)
from oilkernel.exhibits.topics.regressions import create_response_panels
lazy from oilkernel.exhibits.latex import SafeLatex, escape_latex
lazy from oilkernel.exhibits.table import (
    Cell,
    Panel,
    Row,
    Table,
    describe_significance_mark,
    make_estimate_cell,
)

VOLATILITY_MODEL_LABELS = frozendict(
    garch="GARCH",
    garch_in_mean="GARCH-M",
    gjr="GJR",
    neither="Neither",
    leverage="Leverage",
    feedback="Feedback",
    both="Both",
)
PLOTTED_MODELS_BY_FAMILY = frozendict(
    {"GARCH family": ["garch", "gjr"], "Campbell–Hentschel": ["neither", "leverage", "feedback", "both"]}
)
_MODEL_LINE_STYLES = frozendict(
    garch=(GREY, "-"),
    gjr=(BLACK, "--"),
    neither=(GREY, "-"),
    leverage=(BLACK, "--"),
    feedback=(BLACK, ":"),
    both=(BLACK, "-"),
)
_PARAMETER_ROWS = [  # a row's label, and the parameter's name in each family
    (r"Mean intercept \(\mu_0\)", ["mean", "gamma0"]),
    (r"Variance in mean \(\mu_1\)", ["in_mean", "gamma1"]),
    (r"Feedback \(\psi\)", ["theta"]),
    (r"Variance intercept \(\omega\)", ["omega"]),
    (r"ARCH term \(\alpha\)", ["alpha"]),
    (r"GARCH term \(\beta\)", ["beta"]),
    (r"GJR asymmetry \(\delta\)", ["gamma"]),
    (r"Leverage shift \(b\)", ["b"]),
]


@register_table(
    "volatility_estimates",
    "mechanisms",
    "GARCH, GJR and Campbell-Hentschel estimates.",
    inputs=("estimates",),
    settings=("inference.level",),
)
def tabulate_volatility_models(estimates: pd.DataFrame, level: float) -> Table:
    """Tabulate the parameter estimates and standard errors, with a column for each volatility model."""
    boundaries = _get_boundaries(estimates)

    def find_rows(row_mask: pd.Series) -> list[pd.Series | None]:
        """Return each model's first row in `row_mask`, or None if it has none."""
        first_rows = {row["model"]: row for _, row in estimates[row_mask].drop_duplicates("model").iterrows()}
        return [first_rows.get(model) for model in VOLATILITY_MODEL_LABELS]

    def make_cell(row: pd.Series) -> Cell:
        cell = make_estimate_cell(row, "estimate", "4", level)
        return cell._replace(is_significant=False) if row["model"] in boundaries else cell

    rows: list[Row] = []
    for label, parameters in _PARAMETER_ROWS:
        matches = find_rows(estimates["parameter"].isin(parameters))
        rows.append([SafeLatex(label), *("" if row is None else make_cell(row) for row in matches)])
        rows.append(["", *("" if row is None else Cell(row.name, "se", "(4)") for row in matches)])
    fits = find_rows(estimates["failure"].isna())
    rows.append(
        ["Log likelihood", *("No fit" if row is None else Cell(row.name, "log_likelihood", "1") for row in fits)]
    )
    if len(boundaries):
        rows.append(
            ["Boundary solution", *("Yes" if model in boundaries else "No" for model in VOLATILITY_MODEL_LABELS)]
        )
    note = (
        f"The models are estimated by Gaussian quasi-maximum likelihood on {estimates['returns'].iloc[0]:,} daily "
        r"percentage returns, with robust standard errors in parentheses. The conditional mean is $\mu_0 + "
        r"\mu_1\sigma^2$. After an innovation $\eta$, the next day's variance is $\omega + \alpha(\eta - b)^2 + "
        r"\beta\sigma^2$; the Glosten--Jagannathan--Runkle (GJR) model adds $\delta\eta^2$ if $\eta < 0$. Volatility "
        r"feedback lowers the same day's return by $\psi(\eta^2 - \sigma^2)$. The Campbell--Hentschel models include "
        "neither effect (which is the GARCH model), leverage, feedback or both. "
        f"{describe_significance_mark(level)}"
    )
    for model, reason in estimates[["model", "failure"]].dropna().to_numpy():
        note += f" The model ``{VOLATILITY_MODEL_LABELS[model]}'' could not be estimated ({escape_latex(reason)})."
    for boundary, group in boundaries.groupby(boundaries, sort=False):
        models = ", ".join(VOLATILITY_MODEL_LABELS[model] for model in group.index)
        constraint = re.sub(r"alpha|beta|gamma|omega", r"$\\\g<0>$", escape_latex(boundary)).replace("gamma", "delta")
        note += f" Standard errors are unreliable with {constraint} ({models}), so those estimates are not marked."
    caption, header = "Models of the leverage effect and volatility feedback", ["", *VOLATILITY_MODEL_LABELS.values()]
    column_groups = [("", 1), ("GARCH family", 3), ("Campbell--Hentschel", 4)]
    return Table(
        estimates,
        caption,
        note,
        header,
        rows,
        column_groups=column_groups,
        font_size="footnotesize",
        column_padding=3.5,
    )


@register_table(
    "volatility_tests",
    "mechanisms",
    "Tests for leverage and feedback.",
    inputs=("model_tests", "estimates"),
    settings=("inference.level",),
)
def tabulate_volatility_tests(model_tests: pd.DataFrame, estimates: pd.DataFrame, level: float) -> Table:
    """Tabulate the likelihood-ratio and robust tests between nested volatility models, and which are unreliable."""
    boundaries = _get_boundaries(estimates)
    boundary = model_tests["alternative"].map(boundaries).fillna(model_tests["null"].map(boundaries))
    model_tests = model_tests.assign(boundary=boundary)
    rows: list[Row] = []
    for title, (_, group) in zip(PLOTTED_MODELS_BY_FAMILY, model_tests.groupby("family", sort=False), strict=True):
        rows.append(Panel(title))
        for i, null, alternative, ratio in group[["null", "alternative", "likelihood_ratio"]].itertuples():
            is_reliable = pd.isna(boundary[i])
            cells: list[Cell | str] = [Cell(i, "likelihood_ratio", "2"), Cell(i, "ratio_p", "p")]
            cells.append(Cell(i, "robust_p", "p", is_significant=is_reliable and group.loc[i, "robust_p"] <= level))
            cells = [*cells, "" if is_reliable else "Unreliable"] if pd.notna(ratio) else ["No fit", "", "", ""]
            rows.append([VOLATILITY_MODEL_LABELS[null], VOLATILITY_MODEL_LABELS[alternative], *cells])
    note = (
        "Each row tests a restricted model against one that nests it. The likelihood-ratio test assumes normal errors "
        "and rejects too often if returns have fat tails. We therefore rely on, and mark, the robust test: a Wald test "
        f"for the GARCH family and a score test for the Campbell--Hentschel models. {describe_significance_mark(level)}"
    )
    if boundary.notna().any():
        note += " A test is unreliable, and is not marked, if either model has a parameter on its boundary."
    header = ["Null model", "Alternative", "Statistic", "$p$", "$p$", ""]
    column_groups = [("", 2), ("Likelihood ratio", 2), ("Robust test", 1), ("", 1)]
    caption = "Tests of the leverage effect and volatility feedback"
    return Table(model_tests, caption, note, header, rows, "llrrrl", column_groups)


def _get_boundaries(estimates: pd.DataFrame) -> pd.Series:
    """Return the active constraints of each model that has any, by model."""
    return estimates.reindex(columns=["model", "boundary"]).dropna().drop_duplicates().set_index("model")["boundary"]


@register_figure(
    "news_impact",
    "mechanisms",
    "News-impact curves.",
    inputs=("news",),
    caption="News impact curves: the next day's conditional volatility as a function of the current return innovation, "
    "when the current variance equals the sample variance. The Campbell--Hentschel models include neither effect, "
    "leverage, volatility feedback or both. Feedback acts on the same day's return and changes these curves only "
    "through the other estimates, so curves with and without it can coincide.",
)
def plot_news_impact(news: pd.DataFrame) -> Figure:
    """Plot the news impact curve of each fitted model, with a panel for each family."""
    families = {
        title: fitted_models
        for title, models in PLOTTED_MODELS_BY_FAMILY.items()
        if (fitted_models := [model for model in models if model in news])
    }
    figure, panels = create_subplots(1, max(len(families), 1), 2.6, sharey=True)
    for axes, models in zip(panels, families.values(), strict=False):
        for model in models:
            color, linestyle = _MODEL_LINE_STYLES[model]
            axes.plot(news["news"], news[model], color=color, linestyle=linestyle, label=VOLATILITY_MODEL_LABELS[model])
        axes.set_xlabel("Return innovation (%)")
        axes.legend(loc="upper center")
    panels[0].set_ylabel("Next day's volatility (% per day)")
    add_panel_titles(panels, families)
    return figure


@register_figure(
    "kernel_regression",
    "mechanisms",
    "Kernel regressions of the moments' changes on the return.",
    inputs=("responses",),
    settings=("regression.logs",),
    caption="Daily changes in the << truncation >> << horizon >>-day moments against the same day's return. The solid "
    "line is a nonparametric regression with a cross-validated bandwidth and a block-bootstrap confidence "
    "band. The dashed line is a least-squares fit with separate slopes for positive and negative returns. Both "
    "estimate the mean change without controls, so their slopes can differ from those of the quantile regressions.",
)
def plot_moment_responses(responses: pd.DataFrame, logs: bool) -> Figure:
    """Plot the kernel regression and the piecewise linear fit of each moment's change on the return."""
    figure, panels = create_response_panels(responses, logs)
    for axes, curve in panels:
        x, label = 100 * curve["x"], "Pointwise 95% band"
        axes.fill_between(x, curve["lower"], curve["upper"], color=BLACK, alpha=BAND_ALPHA, linewidth=0, label=label)
        axes.plot(x, curve["fit"], color=BLACK, label="Nonparametric regression")
        axes.plot(x, curve["two_slopes"], "--", color=BLACK, linewidth=1, label="Piecewise linear fit")
    add_legend_below(figure, figure.axes[0])
    return figure


@register_table("capm", "mechanisms", "The conditional CAPM.", inputs=("capm",), settings=("inference.level",))
def tabulate_capm(capm: pd.DataFrame, level: float) -> Table:
    """Tabulate the decomposition of the mean excess return, and Harvey's test."""
    rows: list[Row] = [
        ["Mean excess return", Cell(0, "mean_return", "2")],
        ["Mean beta times mean premium", Cell(0, "average_part", "2")],
        ["Covariance of beta and premium", Cell(0, "covariance_part", "2")],
        ["Unexplained part", Cell(0, "unexplained", "2")],
        ["Mean market premium", Cell(0, "mean_premium", "2")],
        ["Mean beta", Cell(0, "mean_beta", "3")],
        ["Standard deviation of beta", Cell(0, "sd_beta", "3")],
        ["Harvey's J statistic", Cell(0, "j_statistic", "2")],
        ["Degrees of freedom", Cell(0, "instruments", "0")],
        ["p-value", Cell(0, "j_p", "p")],
    ]
    note = (
        f"The sample has {capm['days'].iloc[0]:,} days. Returns are simple, not log, returns. They and the premiums "
        "are in percent per year. The mean excess return is the sum of the next three rows "
        "(the decomposition of Jagannathan and Wang). Beta is estimated over "
        "the previous 63 trading days. The instruments for the market premium and the J test are a constant, the "
        "lagged returns of the asset and the market, and the market's trailing variance. The null is that the "
        f"conditional capital asset pricing model (CAPM) holds. {describe_significance_mark(level)}"
    )
    return Table(capm, "The conditional CAPM", note, ["", "Estimate"], rows, significance_level=level)


@register_figure(
    "conditional_beta",
    "mechanisms",
    "The conditional beta and premium.",
    inputs=("betas",),
    marks_events=True,
    caption="The conditional CAPM: the underlying asset's market beta, estimated over the previous 63 trading days, "
    "and the market's expected excess return, estimated from lagged returns and the market's trailing variance.",
)
def plot_betas(betas: pd.DataFrame) -> Figure:
    """Plot the conditional beta and the market premium against the frame's first column."""
    figure, panels = create_subplots(2, 1, 3.3, sharex=True)
    series = {"Beta": betas["beta"], "% per day": 100 * betas["premium"]}
    add_panel_titles(panels, ["Conditional beta", "Expected excess return of the market"])
    for axes, (label, values) in zip(panels, series.items(), strict=True):
        axes.plot(betas.iloc[:, 0], values, color=BLACK, linewidth=0.6)
        add_reference_line(axes)
        axes.set_ylabel(label)
    return figure
