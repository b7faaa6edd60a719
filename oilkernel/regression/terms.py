"""Regression terms. This module alone parses and formats their names."""

from dataclasses import dataclass, replace

from oilkernel.core.specification import MOMENT_LABELS, STICKY_MOMENTS

SERIES_LABELS = frozendict(rise="Rise", drop="Drop", own="Own value", **MOMENT_LABELS)
STICKY_PREFIX = "sticky_"
STICKY_LABELS = frozendict(
    {STICKY_PREFIX + moment: f"Sticky-strike {MOMENT_LABELS[moment].lower()}" for moment in STICKY_MOMENTS}
)


@dataclass(frozen=True)
class Term:
    """A regressor: a lagged series, a control or the constant."""

    series: str
    """A key of SERIES_LABELS, or the name of a control."""
    lag: int | None = None
    """In trading days; None for the constant and the controls."""

    @classmethod
    def from_name(cls, name: str) -> Term:
        """Parse the name of a design column or of a coefficient."""
        series, _, lag = name.partition("_")
        if series in SERIES_LABELS and lag.isdecimal() and name == cls(series, int(lag)).name:
            return cls(series, int(lag))
        return cls(name)

    @classmethod
    def from_control_name(cls, name: str) -> Term:
        """Return a control's term, with a suffix if `name` collides with a built-in column."""
        is_builtin = not cls.from_name(name).is_control or name in {"date", *STICKY_LABELS}
        return cls(f"{name} (control)" if is_builtin else name)

    @property
    def name(self) -> str:
        """The column name, such as "rise_0"."""
        return self.series if self.lag is None else f"{self.series}_{self.lag}"

    @property
    def label(self) -> str:
        """The label in tables and figures."""
        if self.lag is None:
            return "Constant" if self == CONSTANT else STICKY_LABELS.get(self.series, self.series)
        return f"{SERIES_LABELS[self.series]}, {f'lag {self.lag}' if self.lag else 'today'}"

    @property
    def is_control(self) -> bool:
        """Whether the term is a control: the user's, or a sticky-strike prediction."""
        return self.lag is None and self != CONSTANT

    def relabel_own_lag(self, moment: str) -> Term:
        """Return the term as named in the equation of `moment`, whose lags are the series `own`."""
        return replace(self, series="own") if self.series == moment and not self.is_control else self


CONSTANT = Term("const")
MAIN_TERMS = ["rise_0", "drop_0", "drop_1", "own_1"]
"""The terms that the break tests and the summary exhibits cover."""
