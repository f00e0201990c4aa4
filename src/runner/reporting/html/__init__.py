"""The HTML report, and the page frame that it shares with the review page."""
