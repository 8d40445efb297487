"""Continuing a series: its calendar, and how its errors grow with the distance."""
