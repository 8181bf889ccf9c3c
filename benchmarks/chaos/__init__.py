"""Whether work survives processes that are killed and restarted."""
