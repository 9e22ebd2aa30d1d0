"""Records real traffic between isolated namespaces, and widens the recordings for training."""
