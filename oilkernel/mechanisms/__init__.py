"""Mechanisms of the return-volatility relation: leverage, feedback, kernel regression and the conditional CAPM."""
