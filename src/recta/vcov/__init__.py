"""Covariances of the coefficients, one kind to a file."""
