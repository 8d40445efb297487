"""The fitted model: fitting, validation, checks, prediction and the model file."""
