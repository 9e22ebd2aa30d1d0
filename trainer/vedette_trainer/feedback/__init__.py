"""Learns from verdicts, behind a gate."""
