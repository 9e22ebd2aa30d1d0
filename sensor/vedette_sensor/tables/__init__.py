"""Hash tables of a fixed size."""
