"""Axes, element types, memory layouts, and how to print them."""
