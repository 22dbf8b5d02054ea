"""The functions that `troth` exports. Each builds a pipeline from plain arguments and runs it."""
