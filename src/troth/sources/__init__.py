"""Where evidence comes from: documents, the corpus index, web search and the user's functions."""
