"""From a request on any binding to an A2A operation."""
