"""Daily indicators of the simple return: quantiles, tail probabilities and risk premia."""
