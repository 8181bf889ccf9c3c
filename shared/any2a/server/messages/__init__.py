"""What callers send and get, checked and written out."""
