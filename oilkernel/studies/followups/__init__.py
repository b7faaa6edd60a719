"""Follow-up studies of the daily moments and indicators: predictive regressions, impulse responses and events."""
