"""Tagging and segmenting text, with a CRF or an HMM."""
