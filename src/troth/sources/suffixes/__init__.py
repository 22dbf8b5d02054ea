"""The suffix array behind `sources.quotes`: normalising, shards, tracing and storage."""
