"""Making one call of a target, and watching what it does."""
