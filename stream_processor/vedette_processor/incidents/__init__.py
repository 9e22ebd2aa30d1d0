"""Findings in, incidents out. Nothing here names a class."""
