"""The minimum sample size of the time-series stages."""

from math import ceil

from oilkernel.core.errors import ShortSampleError
from oilkernel.market.metadata import MarketMetadata

MIN_TEST_OUTCOME_COUNT = 10  # non-overlapping; enough for the forecast evaluation and the bootstrap's blocks


def compute_min_day_count(min_scores: int, horizon: int) -> int:
    """Return the trading days of the burn-in, plus those until its last outcome is realized, plus the test sample."""
    horizon_days = ceil(max(horizon, 30) * 5 / 7)  # at least a month, so that the default horizons agree
    return min_scores + horizon_days + MIN_TEST_OUTCOME_COUNT * horizon_days


def describe_insufficient_sample(metadata: MarketMetadata, min_scores: int, horizon: int) -> str | None:
    """Return the reason why the full paper cannot be built from this market at `horizon`, or None."""
    alternatives = (
        "You can build 'oilkernel paper surfaces' (the sample, the daily fits and their exhibits) and "
        "'oilkernel paper moments' (the risk-neutral moments), or use 'oilkernel day'."
    )
    if metadata.days < (min_day_count := compute_min_day_count(min_scores, horizon)):
        return (
            f"the whole paper needs at least {min_day_count} usable days, and the sample has {metadata.days:,}. The "
            f"physical densities are trained on {min_scores} past {horizon}-day outcomes, and tested on the remaining "
            f"days. {alternatives}"
        )
    if metadata.closes_from == "put-call parity":
        return (
            "the quotes have no spot column, and returns need the underlying's closes: pass them with --prices. "
            f"{alternatives}"
        )
    return None


def validate_sample_size(metadata: MarketMetadata, min_scores: int, horizon: int) -> dict[str, int]:
    """Return the available and the required day count; raise ShortSampleError if the sample is insufficient."""
    if message := describe_insufficient_sample(metadata, min_scores, horizon):
        raise ShortSampleError(message)
    return {"days": metadata.days, "needed": compute_min_day_count(min_scores, horizon)}
