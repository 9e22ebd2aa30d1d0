"""Carries the stages over Kafka, as a Faust app."""
