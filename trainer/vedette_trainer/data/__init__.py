"""Captures and flow files in, labelled rows out."""
