"""Display labels that several exhibits share."""

from collections.abc import Mapping

from oilkernel.core.specification import MOMENT_LABELS, POSITIVE_MOMENTS
from oilkernel.market.metadata import MarketMetadata
from oilkernel.regression.terms import Term
lazy from oilkernel.density.calibrations.registry import CALIBRATIONS

MOMENT_AXIS_LABELS = MOMENT_LABELS | {"vol": "Volatility (% per year)"}
SLOPE_FORMATS = frozendict(vol="2", skew="4", kurt="4")
FORECAST_MODEL_LABELS = frozendict(
    calibrated="Calibrated", risk_neutral="Risk-neutral", garch_t="GARCH-t", historical_kde="Historical"
)
"""The four models of the main forecast evaluation."""
FORECAST_MODEL_INLINE_LABELS = frozendict(
    {model: label if label.startswith("GARCH") else label.lower() for model, label in FORECAST_MODEL_LABELS.items()}
)
"""As written in the middle of a sentence."""
RETURN_LABELS = frozendict(rise="Positive return", drop="Negative return")
REGION_LABELS = frozendict(low="Lower", mid="Middle", high="Upper", all="All")
REGION_NOTE = "The lower, middle and upper quantiles are 0.05--0.35, 0.40--0.60 and 0.65--0.95."
ADJUSTED_PRICE_NOTE = (
    "<% if about.kind == 'futures' %> The roll-adjusted price compounds the within-contract returns and equals the "
    "futures price on the last day.<% elif about.splits %> The adjusted price compounds the split-adjusted returns and "
    "equals the closing price on the last day.<% endif %>"
)
"""A caption template's sentence on the scale of the adjusted price."""
HYPOTHESIS_STATEMENTS = frozendict(
    H1="The calibrated density forecasts best",
    H2="The pricing kernel has an increasing region",
    H3_rise="Positive returns affect the moments",
    H3_drop="Negative returns affect the moments",
    H4_asymmetry="The two effects differ in magnitude",
    H5_rise="Positive returns affect outer quantiles more",
    H5_drop="Negative returns affect outer quantiles more",
    H6_lagged_drop="Lagged negative returns have an effect",
    H6_lagged_rise="Lagged positive returns have an effect",
    H7_own_lag="The moments are persistent",
)
TEST_LABELS = frozendict(
    H3_rise="Positive return",
    H3_drop="Negative return",
    H4_asymmetry="Asymmetry",
    H5_rise="Tail test, positive return",
    H5_drop="Tail test, negative return",
    H6_lagged_drop="Lagged negative return",
    H6_lagged_rise="Lagged positive return",
    H7_own_lag="Own lag",
)
"""What each regression hypothesis tests."""
_LEVEL_LABELS = frozendict(
    {
        "True": "yes",
        "False": "no",
        "auto": "data-driven",
        "heston_kou": "Heston–Kou",
        "kde": "nonparametric",
        "shrunk": "shrinkage",
        "finished": "all past",
        "uniform": "simultaneous",
        "central": "central moments",
        "quantile": "quantile-based",
        "nominal_size": "number of PITs",
        "effective_size": "overlap-adjusted",
        "holm": "Holm",
        "european": "European",
        "american": "American",
    }
)
_CHOICE_LABELS = frozendict(  # the printed label of each stored label
    {
        "Spline surface": "Spline surface",
        "Heston-Kou surface": "Heston–Kou surface",
        "Risk-neutral moments": "Risk-neutral moments",
        "Moments in differences": "Moments in first differences",
        "Sticky-strike control": "Sticky-strike control",
        "Untruncated moments": "Untruncated moments",
        "Scored in calendar time": "PITs in calendar time",
        "Shrunk calibration": "Shrinkage calibration",
        "Full-sample map (hindsight)": "Full-sample calibration",
        "Non-overlapping pool": "Non-overlapping calibration",
        "Effective-size bandwidth": "Overlap-adjusted bandwidth",
        "Blocks of 10 days": "10-day bootstrap blocks",
        "Blocks of 60 days": "60-day bootstrap blocks",
        "Data-driven blocks": "Data-driven block length",
        "Without 3 wildest months": "Excl. 3 most volatile months",
        "Pointwise critical values": "Pointwise critical values",
        "Holm's correction": "Holm's correction",
        "In-the-money puts": "In-the-money puts",
        "Early-exercise premium removed": "Early-exercise adjustment",
        "Fits without the penalty": "Unpenalised surface fits",
        "Moment definition": "Moment definition",
        "Same-day moments": "Same-day moments",
        "Transform": "Transformation",
        "Measure": "Measure",
        "Half of the sample": "Half of the sample",
        "Simultaneous inference": "Simultaneous inference",
    }
)
_CHECK_PHRASES = frozendict(  # where the printed label is too long or is not a noun phrase
    {
        "Moments in differences": "first differences",
        "Sticky-strike control": "the sticky-strike control",
        "Blocks of 10 days": "10-day blocks",
        "Blocks of 60 days": "60-day blocks",
        "Without 3 wildest months": "the most volatile months excluded",
        "Half of the sample": "one half of the sample",
    }
)


def get_calibration_label(method: str) -> str:
    """Return the printed name of the calibration `method`."""
    return {"kde": "Nonparametric", "shrunk": "Shrinkage"}.get(method) or CALIBRATIONS[method].LABEL


def describe_main_calibration(method: str) -> str:
    """Return a sentence that identifies the calibration `method` as that of the main results."""
    return f"The calibrated density of the main text uses the {get_calibration_label(method).lower()} calibration."


def format_horizon_label(horizon: int | str) -> str:
    """Return the heading of a panel for `horizon` days."""
    return f"{horizon}-day horizon"


def get_dataset_label(explicit_name: str | None, file_name: str, about: MarketMetadata | None, simulated: bool) -> str:
    """Return the data's name: the setting `name`, else its ticker, else its file's."""
    if about and explicit_name is None and about.underlying and not about.underlying.isdigit():
        return "a simulated oil fund" if simulated else about.underlying
    return explicit_name or file_name


def get_adjusted_price_label(about: MarketMetadata) -> str:
    """Return the name of the series that compounds the underlying's daily returns."""
    return "Roll-adjusted price" if about.kind == "futures" else "Adjusted price"


def format_hypothesis_label(hypothesis: str, labels: Mapping[str, str] = HYPOTHESIS_STATEMENTS) -> str:
    """Return the number of `hypothesis` and its entry in `labels`, such as "H7 The moments are persistent"."""
    # H6 concerns negative returns. The lagged positive return is shown only for contrast, so it has no number.
    return labels[hypothesis] if hypothesis == "H6_lagged_rise" else f"{hypothesis[:2]} {labels[hypothesis]}"


def get_term_label(name: str) -> str:
    """Return the label of the regressor `name`, such as "Negative return, lag 1"."""
    term = Term.from_name(name)
    if term.lag is None:
        return term.label
    if term.series == "own":
        return f"Own lag {term.lag}"
    label = (RETURN_LABELS | MOMENT_LABELS)[term.series]
    return f"{label}, lag {term.lag}" if term.lag else label if term.series in RETURN_LABELS else f"{label}, same day"


def get_choice_label(label: str) -> str:
    """Return the printed form of the stored `label` of a robustness variant or an axis of the specification curve."""
    return _CHOICE_LABELS.get(label, label)


def get_level_label(value: object) -> str:
    """Return the printed form of a setting's `value`, or of a level of the specification curve."""
    return _LEVEL_LABELS.get(str(value), str(value).replace("_", "-"))


def describe_check(label: str) -> str:
    """Return the robustness variant `label` as a noun phrase that can follow "fails with"."""
    if label not in _CHOICE_LABELS:
        return f"‘{label}’"
    text = _CHECK_PHRASES.get(label, get_choice_label(label))
    return text if text.startswith(("Heston", "Holm", "PIT")) else text[0].lower() + text[1:]


def get_change_axis_label(moment: str, logs: bool) -> str:
    """Return the axis label for a change in `moment`, given `regression.logs`."""
    if logs and moment in POSITIVE_MOMENTS:
        return "Change (log points)"
    return "Change (% points)" if moment == "vol" else f"Change in {MOMENT_LABELS[moment].lower()}"


def describe_units(logs: bool) -> str:
    """Return a sentence on the regressed moments' units, given `regression.logs`."""
    return "Volatility and kurtosis are in log points." if logs else "Volatility is in annualised percentage points."


def describe_slopes(logs: bool) -> str:
    """Return the LaTeX definition of a return's slope, with its units."""
    return (
        "A slope is the change in the moment on a day with a return of 1\\% in the stated direction, so that it is "
        f"positive if that return raises the moment. {describe_units(logs)}"
    )
