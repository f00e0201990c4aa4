"""Runs commands on a tree, sealed off from the host."""
