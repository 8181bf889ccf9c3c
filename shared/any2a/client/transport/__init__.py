"""Reaching an agent: cards, connections, retries and time limits."""
