"""Penalised fits from the rows themselves, for tables whose Summary would cost more than they do.

`fitting.py` is the way in. The work is in float64, and each answer is then corrected by its own
residuals. What float64 cannot resolve goes to the solvers of a Summary, on few columns.
"""
