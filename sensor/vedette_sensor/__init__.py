"""Packets in, rows of flow features out."""
