"""What is checked and against what: an op, one call of it, and a contract."""
