"""Results in words, the same in every kind of report, and the Markdown and CSV reports."""
