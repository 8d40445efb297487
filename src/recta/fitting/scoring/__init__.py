"""How a model does on new rows whose target is known, and whether those rows have changed."""
