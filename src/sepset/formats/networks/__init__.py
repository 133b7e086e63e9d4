"""The network formats of other programs.

A format's module is listed in `sepset.kinds`, and has:

    read(data, encoding)   the model in a file's bytes
    write(model)           a model as text
    NAME                   what messages call the format
    VARIABLES, STATES      the rules of `naming.py` for the names that it can hold

Readers collect what they find in a `NetworkDraft`. `text.py` and `markup.py` serve the plain and the XML formats.
"""
