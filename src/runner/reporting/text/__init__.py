"""Results in words, the same in every kind of report."""
