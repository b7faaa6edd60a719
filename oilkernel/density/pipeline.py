"""The stages from scored outcomes to physical densities and moments, shared by the Python API and the rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.parallel import ProgressCallback
from oilkernel.core.specification import MOMENT_COLUMNS
from oilkernel.density.calibrations.base import Calibration
from oilkernel.density.calibrations.registry import CalibrationOptions, fit_calibration
from oilkernel.density.grid import MOMENT_ARRAY_COLUMNS, compute_moment_arrays
from oilkernel.density.options import MomentDefinition, TrainingSampleOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities, select_fits
from oilkernel.density.strike_coverage import compute_strike_coverage


@dataclass(frozen=True, eq=False)
class DensityPipeline:
    """The inputs of the physical densities at one horizon, with each intermediate result computed on first use."""

    fits: pd.DataFrame
    forwards: pd.DataFrame
    scores: pd.DataFrame
    horizon: int
    training_options: TrainingSampleOptions
    calibration_options: CalibrationOptions
    clip: float

    @cached_property
    def risk_neutral(self) -> RiskNeutralDensities:
        """The densities under which the outcomes were scored, each at its row's `maturity`."""
        return RiskNeutralDensities.from_scores(self.scores, self.fits, self.forwards, self.clip)

    @cached_property
    def calibration(self) -> Calibration:
        """The selected calibration, fitted for each row of `scores`."""
        return fit_calibration(self.calibration_options.method, self.scores, self.risk_neutral, self.training_options)

    def build_horizon_densities(self, dates: pd.Series) -> RiskNeutralDensities:
        """Build the risk-neutral densities of `dates` at a constant maturity of `horizon` calendar days."""
        maturity = self.horizon / DAYS_PER_YEAR
        return RiskNeutralDensities.from_fits(select_fits(self.fits, dates), self.forwards, maturity, self.clip)

    def compute_strike_coverage(self, quotes: pd.DataFrame, support: float | None) -> pd.DataFrame:
        """Return the quoted strike range and the extrapolated shares for each row of `scores`."""
        dates = self.scores["date"]
        return compute_strike_coverage(self.build_horizon_densities(dates), quotes, dates, support)

    def compute_moments(
        self,
        support: float | None,
        threads: int = 1,
        progress: ProgressCallback | None = None,
        *,
        definition: MomentDefinition = "central",
    ) -> pd.DataFrame:
        """Return the physical and risk-neutral moments for each row of `scores`.

        The columns are date; vol, skew, kurt and cut_mass (NaN without a physical density); the same four under Q,
        with the suffix _q; pool, the training sample size; and support, the truncation point (infinite if none).
        Quantile-based moments are not truncated, and have the further column definition.
        """
        dates = self.scores["date"]
        arrays = compute_moment_arrays(
            self.build_horizon_densities(dates), [self.calibration], support, threads, progress, definition=definition
        )
        risk_neutral, physical = (dict(zip(MOMENT_ARRAY_COLUMNS, array.T, strict=True)) for array in arrays)
        moments = pd.DataFrame(
            {
                "date": dates.to_numpy(),
                **{name: physical[name] for name in MOMENT_COLUMNS},
                **{f"{name}_q": risk_neutral[name] for name in MOMENT_COLUMNS},
                "cut_mass": physical["cut_mass"],
                "cut_mass_q": risk_neutral["cut_mass"],
                "pool": self.calibration.training_sample.size,
                "support": support or np.inf,
            }
        )
        return moments if definition == "central" else moments.assign(support=np.inf, definition=definition)
