"""The apps under measure. A process imports only what its own app needs."""
