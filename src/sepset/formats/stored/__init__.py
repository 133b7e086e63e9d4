"""sepset's own model files: one schema, as JSON or TOML. Each kind of model has a module here."""
