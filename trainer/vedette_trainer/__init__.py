"""Labelled data in, a bundle out."""
