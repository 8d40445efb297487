"""Ridge, the lasso, the elastic net and LARS, and the choice of their penalty."""
