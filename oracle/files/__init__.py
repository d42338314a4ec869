"""The files that are saved: their schemas, and the store that holds them."""
