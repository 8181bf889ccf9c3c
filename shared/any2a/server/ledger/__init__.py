"""Every change to a stored task. Each is one transaction on the task's conversation."""
