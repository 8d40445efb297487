"""Linear regression from the table you have: exact, fast and explained."""

__version__ = "0.1.0"
