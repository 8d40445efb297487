"""Advice that has been tried: a change is suggested only if it predicts unseen rows better."""
