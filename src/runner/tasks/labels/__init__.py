"""Sorts tasks by area, size and kind."""
