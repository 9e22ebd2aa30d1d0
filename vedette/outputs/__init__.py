"""Results on their way out: to a terminal, a file or a receiver."""
