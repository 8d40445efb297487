"""What a model says of its coefficients and terms: errors, tests and importance."""
