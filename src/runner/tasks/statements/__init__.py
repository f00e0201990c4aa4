"""Writes what a model is asked to do."""
