"""What every layer shares: errors, names, sequences, compilation and threads."""
