"""The network formats of other programs. Each module has `read(data, encoding)` and `write(model)`."""
