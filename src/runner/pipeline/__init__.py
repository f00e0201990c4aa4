"""Leads a command through the other parts: plans its runs, gets their tasks, schedules trials, publishes results."""
