"""Sentences, words, quantities and structured data. Everything keeps its offsets."""
