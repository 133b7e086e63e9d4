"""How models and results are shown: summaries and plots. Each kind of model has a package here."""
