"""A package, so that the browser's event loop ends before other tests need the thread."""
