"""Finding names in raw text, and the markers that take their place."""

import json
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader.data.corpus import Corpus
from cloze_reader.formats import make_example, read_examples
from cloze_reader.formats.example import is_entity
from cloze_reader.formats.markers import anonymise
from cloze_reader.formats.names import looks_like_person, strip_titles, surname
from tests.support import ROOT, shared

CASES = ROOT / "tests/cases/names"
SUMMIT = "President Vladimir Putin met Angela Merkel in Sochi. Putin spoke first, and Merkel left for Berlin."


def anonymised(document, question="XXXXX left.", candidates=None):
    return anonymise(make_example(document, question, candidates=candidates))


def entities(document, candidates=None):
    """The entity of each mention, by its name."""
    example = anonymised(document, candidates=candidates)
    return [example.spell(token) for token in example.tokens if is_entity(token)]


def read(answer, **others):
    record = {"document": SUMMIT, "question": "XXXXX spoke first.", "answer": answer} | others
    (example,) = read_examples([record], find_names=True)
    return example


def test_the_text_looks_like_the_training_data():
    example = anonymised(
        'OSLO (Nortex) -- "A well-known face," Ann Berg\'s Paris-based aide said.', "XXXXX met Berg"
    )
    assert " ".join(example.tokens) == (
        '@entity0 ( @entity1 ) -- " A well - known face , " @entity2 \'s @entity3 - based aide said .'
    )
    assert (example.query, example.gap) == (["XXXXX", "met", "@entity2"], 0)


@pytest.mark.parametrize(
    "text, names",
    [
        (SUMMIT, "Vladimir Putin|Angela Merkel|Sochi|Vladimir Putin|Angela Merkel|Berlin"),
        ("Police came. The rain fell. Yesterday Berg left, and I did too.", "Berg"),
        ("John went home. Rose and Trump stayed. Apple's shares rose. Farmers left.", "John|Trump|Apple"),
        ("Bush won. Rain fell, and the rain stayed. New rules came.", "Bush"),
        ("China won on Monday, in May. Theresa May lost.", "China|Theresa May"),
        ("He met Russian Prime Minister Dmitry Medvedev and Dr. Wu.", "Russian|Dmitry Medvedev|Wu"),
        ("He met Secretary of State John Kerry and the Mayor of London.", "John Kerry|London"),
        ("He met King Olav on King Street.", "Olav|King Street"),
        ("The Bank of England hired Ann Berg of Norway.", "Bank of England|Ann Berg|Norway"),
        ("The People's Party sued Spain's Red Cross.", "People's Party|Spain|Red Cross"),
        ("AT&T and eBay met Ban Ki-moon and Bashar al-Assad.", "AT&T|eBay|Ban Ki-moon|Bashar al-Assad"),
        ("The European Union met. The EU and the WHO left.", "European Union|European Union|WHO"),
        ("A New York-style shop hired a Hong Kong-born cook.", "New York|Hong Kong"),
        ("MOSCOW - It snowed in Moscow.", "Moscow|Moscow"),
        ("He flew from New York to York.", "New York|York"),
        ("He met Ann Berg and Tor Berg. Berg left.", "Ann Berg|Tor Berg|Berg"),
        ("We saw Mark Stone. Stone left.", "Mark Stone|Mark Stone"),
        ("We saw Ingrid Solvang. Ingrid left.", "Ingrid Solvang|Ingrid Solvang"),
        ("We saw Nortex Corp fail. Nortex left.", "Nortex Corp|Nortex Corp"),
        ("Storm Shuts Busy Port In Bergen\n\nA storm hit Bergen.", "Bergen|Bergen"),
        ("We saw Seán O’Neil and Émile\nZola.", "Seán O’Neil|Émile Zola"),
    ],
)
def test_names_and_their_aliases(text, names):
    assert entities(text) == names.split("|")


@pytest.mark.parametrize(
    "text, names",
    [
        ("We saw Peter Jordan. Jordan has sent food.", "Peter Jordan|Jordan"),
        ("We saw Ann Hamilton. She lives in Hamilton.", "Ann Hamilton|Hamilton"),
        ("We saw Ann Berg. Berg won, so we trust in Berg.", "Ann Berg|Ann Berg|Ann Berg"),
        ("We saw Air Norway and Bergen Ltd in Bergen and Norway.", "Air Norway|Bergen Ltd|Bergen|Norway"),
        ("We saw Erik Ulm. The EU paid.", "Erik Ulm|EU"),
        ("We saw Universal Studios in the US.", "Universal Studios|US"),
        ("The United States paid, as the U.S. does.", "United States|United States"),
        ("We saw Tomas Halden and Ms Halden.", "Tomas Halden|Halden"),
        (
            "Tomas Halden paid. Mrs. Halden left, but Mr. Halden stayed.",
            "Tomas Halden|Mrs. Halden|Tomas Halden",
        ),
        ("We saw Tomas Halden Jr. and Tomas Halden.", "Tomas Halden Jr.|Tomas Halden"),
        ("We saw Ann Berg, Sr., today. Berg left.", "Ann Berg, Sr.|Ann Berg, Sr."),
        ("We saw Martin Luther King Jr. and Judge Bill Waters.", "Martin Luther King Jr.|Bill Waters"),
        ("We saw Simon Judge. Judge scored.", "Simon Judge|Simon Judge"),
        ("Will Norby win? We saw J.K. Berg on Jan. 5 at No. 2.", "Norby|J.K. Berg"),
        (
            "BY ANNA BERG\nNEW YORK\nIngrid Solvang left New York today.",
            "ANNA BERG|New York|Ingrid Solvang|New York",
        ),
        (
            "By Bill Waters\nOSLO, Norway\nIngrid Solvang left early today.",
            "Bill Waters|OSLO|Norway|Ingrid Solvang",
        ),
        ("Solvang Wins\nIngrid Solvang won the vote today.", "Ingrid Solvang|Ingrid Solvang"),
        ("Storm Hits Halvenport\n\nIt rained.", "Halvenport"),
        ("Russian Prime Minister Dmitry\nMedvedev left early in the day.", "Russian|Dmitry Medvedev"),
        ("the ferry was opened by Ingrid Solvang .", "Ingrid Solvang"),
    ],
)
def test_layout_does_not_make_names_and_only_sure_aliases_join(text, names):
    assert entities(text) == names.split("|")


@pytest.mark.parametrize("record", list(map(json.loads, (CASES / "articles.jsonl").read_text().splitlines())))
def test_the_right_name_is_among_the_choices_of_a_pasted_article(record):
    example = anonymised(record["document"], record["question"])
    assert record["answer"] in map(example.spell, filter(is_entity, example.choices))
    stored = Corpus.of([make_example(record["document"], record["question"])]).example(0)
    assert anonymise(stored).tokens == example.tokens


def test_a_question_in_title_case_has_the_same_markers():
    title, plain = (
        anonymised(SUMMIT, f"XXXXX {text}") for text in ("Meets Merkel In Sochi.", "meets Merkel in Sochi.")
    )
    assert title.document == plain.document and list(map(str.lower, title.query[1:])) == plain.query[1:]


def test_most_labelled_names_in_real_news_are_found_and_few_others():
    """Nationalities are names to us, as in CNN's data, but not in these labels. That limits the precision."""
    right = labelled = found = 0
    for block in shared("data/names/en_pud-ud-test.iob2").read_text("utf-8").split("\n\n"):
        if "# sent_id = n" in block:
            names = []
            for word, tag in re.findall(r"^\d+\t(\S+)\t([BI])-", block, re.M):
                names.append((names.pop() if tag == "I" else "") + word)
            example = anonymised(re.search("# text = (.*)", block)[1])
            pieces = zip(example.tokens, example.document_pieces, strict=True)
            ours = Counter(text.replace(" ", "") for token, (text, _) in pieces if is_entity(token))
            right += (ours & Counter(name.removeprefix("the") for name in names)).total()
            labelled, found = labelled + len(names), found + ours.total()
    assert labelled == 399 and round(100 * right / labelled, 1) >= 96.5 and right / found > 0.72


@pytest.mark.parametrize(
    "name, short",
    [
        ("Ingrid Solvang", "Solvang"),
        ("Transport Minister Helena Marsh", "Marsh"),
        ("Tomas Halden, Jr.", "Halden"),
        ("Bill Waters", "Waters"),
        ("Victor Salko", "Salko"),
        ("Ingrid Baker", "Baker"),
        ("J. K. Berg", "Berg"),
        ("Vincent van Gogh", "Gogh"),
        *[(name, None) for name in ("Peter Jordan", "New York", "Radio France", "Nortex Corp", "Solvang")],
        *[
            (name, None)
            for name in ("Bank of England", "Victoria Station", "Northgate Marine", "red fox", "")
        ],
    ],
)
def test_only_a_person_has_a_surname(name, short):
    assert surname(name) == short
    assert looks_like_person(strip_titles(name)) == (bool(short) or name == "Peter Jordan")


def test_titles_are_stripped_only_before_a_name():
    assert list(map(strip_titles, ["Mayor Ingrid Solvang", "Mrs. Halden"])) == ["Ingrid Solvang", "Halden"]
    kept = ["Simon Judge", "King Street", "Mayor of London", "President", "General Motors"]
    assert list(map(strip_titles, kept)) == kept


def test_candidates_are_the_entities_and_get_their_aliases():
    example = anonymised(SUMMIT, candidates=["Putin", "Angela Merkel", "first"])
    assert list(map(example.spell, example.choices)) == ["Putin", "Angela Merkel", "first"]
    assert [example.tokens.count(marker) for marker in example.choices] == [2, 2, 1]
    assert entities("We saw Putin.", ["Vladimir Putin", "Berg"]) == ["Vladimir Putin"]
    assert entities(SUMMIT, ["Putin", "Vladimir Putin"])[::3] == ["Vladimir Putin", "Putin"]
    assert entities("He flew to New York.", ["York", "He"]) == ["He", "York"]


@pytest.mark.parametrize("answer", ["Putin", "Vladimir Putin", "President Putin", "putin", "Mr. Putin"])
def test_an_answer_may_be_any_form_of_the_name_and_changes_no_token(answer):
    example = read(answer)
    assert example.written_answers[0] == answer
    assert example.spell(example.answer) == "Vladimir Putin"
    assert example.document == read(None).document


def test_of_several_answers_training_takes_one_that_is_found():
    record = {"document": SUMMIT, "question": "XXXXX", "answers": ["Boris Berg", "Merkel"]}
    (example,) = read_examples([record], find_names=True)
    assert example.spell(example.answer) == "Angela Merkel" and example.written_answers == (
        "Boris Berg",
        "Merkel",
    )


@pytest.mark.parametrize(
    "text",
    [
        "@entity7 met Ann .",
        "no capitals here.",
        "小猫 在 家",
        (CASES / "lower_case.txt").read_text(),
        "ingrid left oslo. she is on YouTube, says Tom.",
    ],
)
def test_a_text_with_markers_or_without_names_stays_as_it_is(text):
    example = make_example(text, "XXXXX")
    assert anonymise(example) is example


WORDS = [
    "Ann",
    "Berg",
    "of",
    "the",
    "Bank",
    "'s",
    "President",
    "King",
    "May",
    "van",
    "-",
    "(",
    ")",
    '"',
    ".",
    ",",
    "&",
    "al-Din",
    "well-known",
    "U.S.",
    "_",
    "I",
    "\n\n",
]
TEXTS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=25).map(" ".join)


@given(TEXTS, TEXTS, st.lists(st.sampled_from(["Ann", "Ann Berg", "Berg", "the", "(", "XXXXX"]), max_size=3))
def test_any_text_is_shown_as_it_was_written_and_each_choice_has_its_own_name(document, question, candidates):
    plain = make_example(f"So {document}", f"XXXXX {question}", candidates=candidates)
    example = anonymise(plain)
    for pieces, text in (
        (example.document_pieces, plain.document_text),
        (example.query_pieces, plain.question_text),
    ):
        assert "".join(map("".join, pieces)) == text
    assert [example.token(example.spell(word)) for word in example.choices] == example.choices
    assert list(map(example.spell, example.candidates or ())) == list(
        map(plain.spell, plain.candidates or ())
    )
