"""Revisers: each finds what is wrong in an answer and makes the smallest fix."""
