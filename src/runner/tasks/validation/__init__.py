"""Runs a candidate's tests, to prove that they tell a fix from no fix."""
