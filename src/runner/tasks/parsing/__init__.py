"""Reads a fix and its tests as source code."""
