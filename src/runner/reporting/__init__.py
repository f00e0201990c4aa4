"""The terminal, the reports and the review page."""
