"""What we know of single English words: TextBlob's word lists, and a few short lists of our own.

TextBlob's lists are read as files, since importing it takes a second.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


WEEKDAYS = word_set("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
TITLES = word_set("""mr mrs ms miss dr prof professor sir dame rev president minister secretary senator sen
    rep governor gov mayor chancellor councillor ambassador commissioner chief chairman chairwoman director
    executive ceo officer inspector insp detective det supt sergeant sgt captain capt lt col colonel gen maj
    adm coach spokesman spokeswoman""")
# Places that TextBlob lacks, and that could be taken for a person's name or for initials.
_PLACES = word_set("""Jordan Georgia Chad Holland Wales Mali Kenya Peru Chile Portugal Asia America Britain
    Virginia Carolina Montana York Berlin Madrid Milan Sofia Sydney Boston Dallas Denver US USA UK UAE LA""")
_GIVEN_NAMES = word_set("""Bill Will Mark Rose May June April Hope Grace Faith Joy Pat Sue Rob Bob Frank Jack
    Nick Ray Grant Dawn Holly Lily Daisy Ruby Sally Maria Carol Guy Max Don Chuck Drew Dean Cliff Earl Gene
    Miles Penny Heather Ivy Iris Violet Olive Hazel Robin Peter Harry John Simon Anna Ann Tom William Justin
    Terry Mason Bobby Victor Graham Matt Ken Tony Dick Rod Wade Glen Brad Jay Lance Sandy Teddy Marina Donna
    Amber Pearl Jade Poppy Fern Kitty Eve Jasmine Bud Cole Chris Warren""")
SURNAMES = word_set("""Brown White Young King Baker Walker Cook Ward Gray Grey Price Long Foster Bell Stone
    Hunt Hunter Black Mason Rice Rose Fox Wells Burns Knight Porter Bush Trump Banks Bird Bishop Page Frost
    Pike Waters Potter Snow Swift Lamb Wolf May Moss Berry Barber Butler Carpenter Gates Grant Sharp Singer
    Watts Graham Booth Dean Judge Pope Warren""")  # that are also common words
_FUNCTION_TAGS = word_set("DT IN TO CC PRP PRP$ EX WP WRB WDT")


def usual_tag(word: str) -> str:
    """The word's commonest Penn Treebank tag in Brill's lexicon, where case matters; "" if it is absent."""
    return _list("lexicon").get(word, "")


def is_place(name: str) -> bool:
    return name in _PLACES or _list("entities").get(name) == "LOC"


def is_common(word: str) -> bool:
    """Whether it is also a word in lower case. WHO is not "who", and nor is China "china"."""
    is_acronym = len(word) > 1 and word.isupper()
    return not is_acronym and bool(usual_tag(word.lower())) and not is_place(word)


def is_function_word(word: str) -> bool:
    """An article, preposition, conjunction or pronoun, in any case."""
    return usual_tag(word.lower()) in _FUNCTION_TAGS


def is_given_name(word: str) -> bool:
    """Whether it is one of a few hundred well-known first names, among them words such as Bill and Rose."""
    return word in _given_names()


def plain(word: str) -> str:
    return word.lower().replace(".", "")


@cache
def _given_names() -> frozenset[str]:
    famous = {name.split()[0] for name, kind in _list("entities").items() if kind == "PERS" and " " in name}
    return _GIVEN_NAMES | {word for word in famous if not is_common(word)}


@cache
def _list(name: str) -> dict[str, str]:
    package = find_spec("textblob")
    assert package and package.origin
    lines = (Path(package.origin).parent / f"en/en-{name}.txt").read_text("utf-8").splitlines()
    return {word: tag for word, _, tag in (line.rpartition(" ") for line in lines)}
