"""Speed and memory, beside the peers, on this machine."""
