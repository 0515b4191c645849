"""The work of each command: read, compute, write."""
