"""Summaries and plots of the answers that networks and fields give."""
