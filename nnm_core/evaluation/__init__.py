"""Splits, metrics and verdicts; the check, and the grid of methods, models and folds."""
