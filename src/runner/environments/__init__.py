"""Builds a task's environment, and runs tests or an agent on a tree inside it."""
