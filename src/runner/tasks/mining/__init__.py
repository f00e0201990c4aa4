"""Finds candidates in a repository's history."""
