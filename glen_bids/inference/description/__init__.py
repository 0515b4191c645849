"""What was found, in numbers that a reader knows: means in r, tables of regions and people."""
