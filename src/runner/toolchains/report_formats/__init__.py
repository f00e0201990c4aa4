"""Reads the reports that test runners write."""
