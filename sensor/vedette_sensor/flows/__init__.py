"""Packets in, flows out."""
