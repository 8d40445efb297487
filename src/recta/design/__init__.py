"""From a formula and a batch of rows to the columns of a regression."""
