"""Rows in, incidents out."""
