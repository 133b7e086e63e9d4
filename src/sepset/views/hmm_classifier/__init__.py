"""Views of classifiers of sequences."""
