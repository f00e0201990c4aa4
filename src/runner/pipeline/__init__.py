"""Expands tasks and repeats into jobs, and leads them through the other parts."""
