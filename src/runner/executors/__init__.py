"""Runs serialisable jobs, here or on Ray, knowing nothing of what they do."""
