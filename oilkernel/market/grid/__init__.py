"""Implied-volatility grids as input, in place of option prices.

`reader` parses the points, `underlying` validates the closes, `blending` joins the calls' and puts' volatilities, and
`pricing` converts the points to the European prices that every later stage takes.
"""
