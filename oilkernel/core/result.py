"""The base class of results, and the flag that labels simulated data."""

import html
from abc import ABC, abstractmethod

import pandas as pd

_FLOAT_FORMAT, _MAX_ROW_COUNT, _TRUNCATED_ROW_COUNT = "{:.4g}".format, 40, 12


class Result(ABC):
    """A result that prints as a titled table. Subclasses are frozen dataclasses with `repr=False`."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The first line of the printed result."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return the result as a DataFrame."""

    def _build_summary(self) -> pd.DataFrame:
        return self.to_frame()

    def __repr__(self) -> str:
        table = self._build_summary().to_string(
            float_format=_FLOAT_FORMAT, max_rows=_MAX_ROW_COUNT, min_rows=_TRUNCATED_ROW_COUNT
        )
        return f"{self.title}\n{table}"

    def _repr_html_(self) -> str:
        """Return the title and the table for a notebook. The classes stop MathJax from typesetting text between $s."""
        summary = self._build_summary()
        max_rows = _TRUNCATED_ROW_COUNT if len(summary) > _MAX_ROW_COUNT else None
        table = summary.to_html(float_format=_FLOAT_FORMAT, max_rows=max_rows, border=0)
        title = html.escape(self.title).replace("\n", "<br>")
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>{table}</div>'


def format_simulated_suffix(simulated: bool) -> str:
    """Return the title suffix for simulated data, or an empty string."""
    return " (simulated data)" if simulated else ""


def set_simulated_flag(frame: pd.DataFrame, simulated: bool) -> pd.DataFrame:
    """Set `frame.attrs["simulated"]` in place and return `frame`. pandas propagates the flag to derived objects."""
    frame.attrs["simulated"] = simulated
    return frame


def is_simulated(result: object) -> bool:
    """Return whether a result, or a frame or series flagged by `set_simulated_flag`, derives from simulated data."""
    if isinstance(result, pd.DataFrame | pd.Series):
        return bool(result.attrs.get("simulated"))
    return bool(getattr(getattr(result, "provenance", result), "simulated", False))
