"""Tests of the validation of user-supplied forecasts."""

import pytest
from scipy.stats import norm

from oilkernel import InputError
from oilkernel.forecasting.user_models import select_user_forecasts
from tests.density.factories import make_score_panel, simulate_null_scores

DAYS, _ = make_score_panel(simulate_null_scores(0, 600))
DISTRIBUTION = norm(0, 0.1)
USER_FORECASTS = DAYS[["date"]].assign(
    horizon=21, model="normal", log_score=DISTRIBUTION.logpdf(DAYS["outcome"]), pit=DISTRIBUTION.cdf(DAYS["outcome"])
)


def test_select_user_forecasts_keeps_subset_of_days():
    (frame,) = select_user_forecasts(USER_FORECASTS[::2], 21, DAYS)
    assert frame["log_score"].tolist() == USER_FORECASTS["log_score"][::2].tolist()


@pytest.mark.parametrize(
    ("invalid_columns", "message"),
    [({"date": DAYS["finishes"]}, "the forecast origin"), ({"pit": 1 - USER_FORECASTS["pit"]}, "CDF at the outcome")],
)
def test_select_user_forecasts_rejects_misaligned_pits(invalid_columns, message):
    with pytest.raises(InputError, match=message):
        select_user_forecasts(USER_FORECASTS.assign(**invalid_columns), 21, DAYS)
