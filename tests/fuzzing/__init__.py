"""Fuzzers. Each is a function of a seeded generator and a scratch folder, and fails on anything but a clear refusal."""
