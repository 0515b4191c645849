"""Single edges: their transform, their linear model and their p-values."""
