"""Loading and cleaning of option quotes. `loader.load_market` runs these stages in order:

1. `io`, `readers`: parse the input files into data frames.
2. `underlying.parity`, `underlying.forward_curve`: infer the underlying's price from put-call parity.
3. `filters.data_quality`: check the units and drop stale or corrupt days.
4. `underlying.spot` or `underlying.futures`: validate the underlying's prices and adjust for splits or rolls.
5. `filters.duplicates`: drop expiries that mix several option chains.
6. `early_exercise`: remove the early-exercise premium.
7. `filters.selection`, `filters.arbitrage`: select the quotes to fit.

For implied volatilities, `grid` replaces stages 2 to 7.

`filters.blocks` keeps one copy of the quotes in memory, and `filters.drop_counts` counts each dropped row.
The result is a `dataset.Market`, described by `metadata`.
`underlying.returns` and `horizon_support` operate on that result.
"""
