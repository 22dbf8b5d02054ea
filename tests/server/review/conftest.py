from tests.support.reviewing import place, store

__all__ = ["place", "store"]
