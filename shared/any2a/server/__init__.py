"""Serving an adapter over A2A."""
