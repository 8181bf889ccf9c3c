"""The transactions on tasks and conversations."""
