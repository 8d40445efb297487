"""The model file. docs/model-file.md describes it."""

from recta.fitting.storage.file import as_text, companion_of, from_text, load, save

__all__ = ["as_text", "companion_of", "from_text", "load", "save"]
