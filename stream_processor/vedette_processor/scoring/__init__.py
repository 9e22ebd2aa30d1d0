"""Rows in, votes out."""
