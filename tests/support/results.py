"""Today's results, cut down to what earlier releases stored."""

from costmodel.inference.result import InferenceResult


def as_first_released(value):
    """A serving result without any optional field, in its options and its ranges too."""
    if isinstance(value, list):
        return [as_first_released(each) for each in value]
    if not isinstance(value, dict):
        return value
    later = InferenceResult.__optional_keys__ - ({"prefill"} if "decode" in value else set())
    return {name: as_first_released(each) for name, each in value.items() if name not in later}
