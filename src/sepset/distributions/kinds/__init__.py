"""The built-in kinds of emission, one in each module."""
