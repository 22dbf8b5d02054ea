"""The rationale memory: solved problems, kept on disk and found by how they are solved."""
