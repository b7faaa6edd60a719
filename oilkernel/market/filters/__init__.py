"""Filters that drop quotes, and the counts of dropped rows."""
