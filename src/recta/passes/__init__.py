"""Passes over a source: map each batch to a small result, and merge the results."""
