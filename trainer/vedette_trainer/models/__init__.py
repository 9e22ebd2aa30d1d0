"""Fits the members of a bundle, and puts it together."""
