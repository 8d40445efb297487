"""The kinds of multiplicand that a term may have, one to a file."""
