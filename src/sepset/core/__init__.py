"""What every layer shares: errors, checks, names, frames, sequences, compilation and threads."""
