"""The jobs from end to end: fit, validate, update, compare, describe and save."""
