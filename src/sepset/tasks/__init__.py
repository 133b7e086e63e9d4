"""The work behind the verbs of the command, where it is more than one call on a model.

Nothing here parses an option or prints. A task takes a model and data, and returns tables and notes.
"""
