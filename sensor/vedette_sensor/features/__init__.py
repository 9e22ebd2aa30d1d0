"""Flows in, rows of features out."""
