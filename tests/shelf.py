"""Made-up books."""

import random
import re
import textwrap

NAMES = ["Alice", "Peter", "Mary", "George", "Susan", "Henry"]
NOUNS = "table horse garden window basket river castle letter apple door kitten bottle hat road".split()  # noqa: SIM905


def prose(number, sentences=45):
    """A hard-wrapped book. Each of its sentences holds the book's number."""
    rng = random.Random(number)
    text = " ".join(
        f"Then {rng.choice(NAMES)} took the {rng.choice(NOUNS)} and the {rng.choice(NOUNS)} "
        f"to {rng.choice(NAMES)} in {number}."
        for _ in range(sentences)
    )
    return textwrap.fill(text, 70) + "\n"


def tale(number, sentences=45):
    """The same with the number in every phrase, so that no two tales pass for duplicates by chance."""
    return re.sub(r"\band\b", f"of {number} and", prose(number, sentences))


def from_gutenberg(text):
    return (
        "\ufeffThe Project Gutenberg eBook of A Tale\n\nThis eBook is for the use of anyone.\n\n"
        "*** START OF THE PROJECT GUTENBERG EBOOK A TALE ***\n\nCHAPTER I\n\n"
        f"[Illustration: A horse\nand a door.]\n\n{text.replace('took', '_took_')}\n* * * * *\n\n"
        "*** END OF THE PROJECT GUTENBERG EBOOK A TALE ***\n\nPlease read the licence.\n"
    ).replace("\n", "\r\n")
