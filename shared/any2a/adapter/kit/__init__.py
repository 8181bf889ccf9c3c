"""What adapters share. Its public names are exported by `any2a.adapter`."""
