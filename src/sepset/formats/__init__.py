"""Files: models, tables, and the formats of other programs."""
