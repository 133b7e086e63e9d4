"""Speed beside the fastest peers: same input, float64, same answer, all cores, compilation apart."""
