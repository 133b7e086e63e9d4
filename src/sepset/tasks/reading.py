"""Reading the data that a fitted model is asked about."""


def typed_features(model: object, text: str) -> list[list[str]]:
    """A CRF's input as it is typed: spaces between the steps, and commas between the features of a step."""
    return [step.split(",") for step in text.split()]
