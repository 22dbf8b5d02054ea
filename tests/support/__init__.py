"""Servers for tests. Import a fixture into the test module or conftest that uses it."""
