"""Runs and configures the service. None of it is in the wheel."""
