"""Where the coefficients come from, worked step by step on the user's own numbers."""
