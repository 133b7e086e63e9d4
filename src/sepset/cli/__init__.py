"""The `sepset` command. Each verb parses, calls and prints. Its heavy imports wait until it runs."""
