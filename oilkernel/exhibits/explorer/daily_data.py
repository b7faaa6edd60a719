"""The page's data for the day, payoff and kernel views.

Prices, returns and strike limits are rounded here, before they are encoded, so the page never holds their exact values.
"""

from typing import Any

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR, to_day_array
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.density.cell_probabilities import CELL_EDGES, CellProbabilities
from oilkernel.density.indicators.options import MEASURE_LABELS, IndicatorOptions, format_probability_column
from oilkernel.density.pricing_kernel.history import SCORE_GRID, KernelHistory
from oilkernel.exhibits.explorer.encoding import encode_array
from oilkernel.exhibits.labels import MOMENT_AXIS_LABELS, get_calibration_label
from oilkernel.surface.diagnostics import has_spreads
from oilkernel.surface.smile_grid import MAX_QUOTE_COUNT, SMILE_GRID, QuotedSmiles, SmileGrid

LOG_PRICE_STEP = 0.01  # of the price index and of the outcomes
STRIKE_LIMIT_STEP = 0.1  # standard deviations; an exact K / F at a round strike would disclose the forward
MIN_LOG_PROBABILITY = -21  # the page reads it as zero, because a call's payoff would magnify it

type PageData = dict[str, Any]


def encode_days(fits: pd.DataFrame, prices: pd.DataFrame) -> PageData:
    """Return the dates of `fits`, the rounded log price index and the measures of fit."""
    adjusted = prices.set_index("date")["adjusted"].reindex(fits["date"])
    measures = [("Quotes fitted", fits["quotes"], 0), ("Expiries", fits["expiries"], 0)]
    if has_spreads(fits):
        measures += [
            ("Fitted inside the spread (%)", 100 * fits["inside_spread"], 1),
            ("RMSE (half-spreads)", fits["rmse_spreads"], 2),
        ]
    else:
        measures += [("RMSE (volatility points)", fits["rmse_volatility"], 2)]
    return {
        "dayNumbers": encode_array(to_day_array(fits["date"]).astype(np.intp), 1),
        "logIndex": encode_array(np.log(adjusted / adjusted.bfill().iloc[0]), LOG_PRICE_STEP),
        "fitMeasures": [_encode_measure(*measure) for measure in measures],
    }


def encode_smiles(smiles: SmileGrid, quoted: QuotedSmiles | None) -> PageData:
    """Return the fitted smiles, and the observed quotes if they are given."""
    return {
        "grid": SMILE_GRID.tolist(),
        "dayOffsets": encode_array(smiles.day_offsets, 1),
        "expiryDays": encode_array(smiles.maturity * DAYS_PER_YEAR, 1),
        "sd": encode_array(smiles.sd, 1e-5),
        "volatility": encode_array(smiles.volatility, 0.01, order=2),
        "quotes": quoted
        and {
            "maxCount": MAX_QUOTE_COUNT,
            "expiryOffsets": encode_array(quoted.expiry_offsets, 1),
            "logStrike": encode_array(quoted.log_strike, 1e-4),
            "bid": encode_array(quoted.bid, 0.01),
            "ask": encode_array(quoted.ask, 0.01),
        },
    }


def encode_densities(cells: CellProbabilities, scores: pd.DataFrame, moments: pd.DataFrame) -> PageData:
    """Return one horizon's distributions, strike coverage and rounded outcomes."""
    log_probabilities = {
        name: encode_array(np.log(np.maximum(values, np.exp(MIN_LOG_PROBABILITY))), 1e-3, order=2)
        for name, values in {"riskNeutral": cells.risk_neutral, "physical": cells.physical}.items()
    }
    return {
        "edges": CELL_EDGES.tolist(),
        "carry": encode_array(cells.carry, 1e-6),
        "sd": encode_array(cells.sd, 1e-6),
        "discount": encode_array(cells.discount, 1e-6),
        "logProbabilities": log_probabilities,
        "minLogProbability": MIN_LOG_PROBABILITY,
        "coveredCells": encode_array(cells.covered_cells, 1),
        "outcome": encode_array(scores["outcome"], LOG_PRICE_STEP),
        "strikeLow": encode_array(moments["strike_low_sd"], STRIKE_LIMIT_STEP),
        "strikeHigh": encode_array(moments["strike_high_sd"], STRIKE_LIMIT_STEP),
        "measures": [
            _encode_measure("Probability beyond the strikes (%)", 100 * moments["extrapolated_probability"], 0),
            _encode_measure("Past returns in the estimation sample", moments["pool"], 0),
        ],
    }


def encode_series(moments: pd.DataFrame, indicators: pd.DataFrame, options: IndicatorOptions) -> PageData:
    """Return each daily moment and tail probability under both measures, by its column name."""
    series = {
        name: _encode_pair(MOMENT_AXIS_LABELS[name], moments[f"{name}_q"], moments[name]) for name in MOMENT_COLUMNS
    }
    risk_neutral, physical = (indicators[indicators["measure"] == measure] for measure in MEASURE_LABELS)
    for change in [*(-size for size in options.thresholds), *options.thresholds]:
        name = format_probability_column(change)
        label = f"Probability of a {100 * abs(change):g}% {'fall' if change < 0 else 'rise'} (%)"
        series[name] = _encode_pair(label, 100 * risk_neutral[name], 100 * physical[name])
    return series


def encode_kernel_history(history: KernelHistory) -> PageData:
    """Return the snapshots of the PIT histogram and the pricing kernel."""
    return {
        "scores": SCORE_GRID.tolist(),
        "dates": history.dates.dt.strftime("%Y-%m-%d").tolist(),
        "sizes": history.sizes.tolist(),
        "bandwidths": encode_array(history.bandwidths, 1e-3),
        "histograms": encode_array(history.histograms, 1e-3),
        "logKernel": encode_array(history.log_kernel, 1e-3),
        "logLower": encode_array(history.placebo_lower, 1e-3),
        "logUpper": encode_array(history.placebo_upper, 1e-3),
    }


def describe_calibration(method: str) -> str:
    """Return the label of the calibration `method`, for use within a sentence."""
    return get_calibration_label(method).lower()


def _encode_measure(label: str, values: pd.Series, decimals: int) -> PageData:
    return {"label": label, "decimals": decimals, "values": encode_array(values, 10.0**-decimals)}


def _encode_pair(label: str, risk_neutral: pd.Series, physical: pd.Series) -> PageData:
    return {"label": label, "riskNeutral": encode_array(risk_neutral, 0.01), "physical": encode_array(physical, 0.01)}
