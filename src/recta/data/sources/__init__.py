"""One Source for each kind of input."""
