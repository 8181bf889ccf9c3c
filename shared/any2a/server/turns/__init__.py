"""Running turns, and following them."""
