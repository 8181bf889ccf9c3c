"""What is sent to an agent, and how its events are read."""
