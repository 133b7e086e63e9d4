"""Views of birth-death chains."""
