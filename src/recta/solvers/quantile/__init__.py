"""Quantile regression: an interior-point start, and simplex pivots to the exact optimum."""
