"""Whole jobs, from files to a filled table: their options, and running a large one in parts."""
