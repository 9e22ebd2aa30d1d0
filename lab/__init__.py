"""Records real traffic between isolated namespaces, and augments the recordings for training."""
