"""The measure stage: what speaks for an answer."""
