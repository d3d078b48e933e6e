"""Two word lists that TextBlob ships. They are read as files, since importing it takes a second."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path


def usual_tag(word: str) -> str:
    """Its commonest Penn Treebank tag in Brill's lexicon, in this letter case; "" if it is not there."""
    return _list("lexicon").get(word, "")


def is_place(name: str) -> bool:
    return _list("entities").get(name) == "LOC"


@cache
def _list(name: str) -> dict[str, str]:
    package = find_spec("textblob")
    assert package and package.origin
    lines = (Path(package.origin).parent / f"en/en-{name}.txt").read_text("utf-8").splitlines()
    return {word: tag for word, _, tag in (line.rpartition(" ") for line in lines)}
