"""Reads the public flow datasets as they are downloaded."""
