"""Frames in, packets out."""
