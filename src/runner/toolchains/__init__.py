"""Per language: which files are tests, and how to install, build and test."""
