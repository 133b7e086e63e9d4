"""The models that users name. They hold names and check input; engines do the arithmetic."""
