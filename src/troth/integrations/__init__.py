"""Troth inside other tools: data frames and LangChain."""
