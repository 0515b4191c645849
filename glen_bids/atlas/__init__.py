"""Regions, their networks and surfaces, and the one join of regions by name."""
