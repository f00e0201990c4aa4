"""Patch in, verdict and diff measures out."""
