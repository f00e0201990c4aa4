"""Finds the issue and the pull request behind a change, in a tracker or in an exported file."""
