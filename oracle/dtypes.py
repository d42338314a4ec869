"""The size limit, under the name that the manual gives it."""

from .arrays.dtypes import MAX_ELEMENTS

__all__ = ["MAX_ELEMENTS"]
