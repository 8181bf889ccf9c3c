"""From the TARGETs of a command to the app that serves them."""

from any2a.cli.targets.apps import explained, load_app
from any2a.cli.targets.layouts import Target, holds_source, is_project_file, locate

__all__ = ["Target", "explained", "holds_source", "is_project_file", "load_app", "locate"]
