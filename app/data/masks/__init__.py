"""Bodies that are known only as holes in the vectors."""

from .bodies import find_bodies

__all__ = ["find_bodies"]
