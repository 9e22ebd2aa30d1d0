"""Takes rows to the broker."""
