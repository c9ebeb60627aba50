"""Reading an option that takes several numbers, as in `--epoch 0,10,19`."""

from sodlab.errors import SodlabError


def whole_numbers(text: str, option: str, allowed: range) -> list[int]:
    """Return the numbers between the commas of an option's `text`, each once."""
    try:
        numbers = list(dict.fromkeys(map(int, text.split(","))))
    except ValueError:
        numbers = []
    if not numbers or not all(number in allowed for number in numbers):
        raise SodlabError(
            f"{option} is '{text:.80}', but should be whole numbers from {allowed[0]} to "
            f"{allowed[-1]:,}, with commas between them."
        )
    return numbers
