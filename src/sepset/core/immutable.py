"""Models are checked once, when they are built. This keeps them as they were checked."""


class Immutable:
    """Each attribute can be set once."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(f"a {type(self).__name__} cannot be changed; build a new one")
        super().__setattr__(name, value)
