"""Who is compared: formulas, terms, contrasts and the rearrangements that draw the null."""
