"""Tables as people save them. One reader serves every verb."""
