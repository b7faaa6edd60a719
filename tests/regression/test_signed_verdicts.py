"""Tests of the verdicts' signs and slopes, and of the location and dispersion effects, on planted effects."""

import numpy as np
import pytest
from scipy.special import ndtri

from oilkernel.regression.design import build_design
from oilkernel.regression.equations import compute_regression_estimates, run_bootstrap_shard
from oilkernel.regression.options import BootstrapOptions, InferenceOptions, RegressionOptions
from oilkernel.regression.verdicts import (
    apply_decision_rule,
    classify_effects,
    format_signed_verdict,
    signs_agree,
    summarize_verdicts_by_moment,
)
from tests.regression.factories import simulate_moments

MOMENTS, PRICES = simulate_moments(2000)
PERCENT_RETURN = 100 * np.log(PRICES["adjusted"]).diff().fillna(0)
NOISE = MOMENTS["vol"] - 30


def estimate_verdicts(volatility):
    design, _ = build_design(MOMENTS[["date"]].assign(vol=volatility), PRICES, RegressionOptions())
    options = BootstrapOptions(replications=200)
    estimates = compute_regression_estimates(design, [run_bootstrap_shard(design, options, 0)], options, False, 0)
    verdicts = summarize_verdicts_by_moment(apply_decision_rule(estimates.tests, InferenceOptions()))
    effects = estimates.location_dispersion
    return classify_effects(verdicts, effects, 0.01).set_index("hypothesis"), effects.set_index(["term", "effect"])


def test_additive_return_has_only_location_effect():
    verdicts, effects = estimate_verdicts(0.7 * PERCENT_RETURN + NOISE)
    rows = verdicts.loc[["H3_rise", "H3_drop"]]
    assert rows["signs"].tolist() == ["low +, mid +, high +", "low -, mid -, high -"]
    assert rows["effect"].tolist() == ["location"] * 2
    assert rows["slope_mid"].tolist() == pytest.approx([0.7, -0.7], abs=0.07)
    assert effects["slope"]["drop_0", "location"] == pytest.approx(-0.7, abs=3 * effects["se"]["drop_0", "location"])


def test_multiplicative_return_has_only_dispersion_effect():
    verdicts, effects = estimate_verdicts((0.2 + PERCENT_RETURN.abs()) * NOISE)
    assert verdicts.loc["H5_drop", ["signs", "effect"]].tolist() == ["low -, high +", "dispersion"]
    for term in ("rise_0", "drop_0"):
        assert effects["slope"][term, "dispersion"] == pytest.approx(
            ndtri(0.9), abs=3 * effects["se"][term, "dispersion"]
        )


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("", "", True),
        ("high +", "", False),
        ("mid +, high +", "high +", True),
        ("high +", "high ?", True),
        ("high +", "low +", False),
        ("low -, high +", "low +, high +", False),
    ],
)
def test_signs_agree(first, second, expected):
    assert signs_agree(first, second) == signs_agree(second, first) == expected


def test_format_signed_verdict():
    assert format_signed_verdict("holds: mid, high", "mid -, high -") == "holds: mid, high (-)"
    assert format_signed_verdict("holds: low, high", "low -, high +") == "holds: low -, high +"
