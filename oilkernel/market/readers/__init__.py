"""Readers that convert raw tables to quote, price and rate frames."""
