"""Arithmetic on arrays: summaries, solvers and inference. Nothing here reads or writes."""
