"""Trains the guide that `--draft kcts`, `kwd`, `fudge` and `nado` decode with."""
