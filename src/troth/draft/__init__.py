"""Drafters: each writes a first answer to a question."""
