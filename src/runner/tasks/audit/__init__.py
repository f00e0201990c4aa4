"""Judges, without a model, whether a statement and its held-out tests make a fair task."""
