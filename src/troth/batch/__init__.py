"""Runs a pipeline over many rows."""
