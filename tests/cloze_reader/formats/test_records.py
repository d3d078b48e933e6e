"""Which key is which, and the shapes of the published sets."""

from dataclasses import replace

import numpy as np
import pytest

from cloze_reader.common.errors import InputWarning, UserError
from cloze_reader.formats import Example, read_examples
from cloze_reader.formats.records import KEYS
from tests.cloze_reader.formats.samples import parse

RECORD = {
    "document": "Ann met Bob.",
    "question": "___ left.",
    "answer": "Bob",
    "candidates": ["Ann", "Bob"],
    "id": "q",
}
EXAMPLE = Example([["Ann", "met", "Bob", "."]], ["XXXXX", "left", "."], 0, "Bob", ["Ann", "Bob"], "q")


def without(key):
    return {other: value for other, value in RECORD.items() if other != key}


@pytest.mark.parametrize("part, key", [(part, key) for part, keys in KEYS.items() for key in keys])
def test_every_usual_key_in_any_case(part, key):
    spellings = key, key.upper(), f" {key.title().replace('_', ' ')} "
    assert parse([without(part) | {spelling: RECORD[part]} for spelling in spellings]) == [EXAMPLE] * 3


@pytest.mark.parametrize(
    "candidates",
    [{"candidates": text} for text in ("Ann|Bob", "Ann; Bob", "Ann, Bob", "Ann\nBob")]
    + [{"options": np.array(["Ann", "Bob"])}, {"choices": {"label": ["A", "B"], "text": ["Ann", "Bob"]}}]
    + [{"option1": "Ann", "option2": "Bob", "option3": float("nan")}, {"Choice A": "Ann", "Choice B": "Bob"}],
)
def test_candidates_as_people_list_them(candidates):
    assert parse([without("candidates") | candidates]) == [EXAMPLE]


def test_our_own_key_wins_and_the_others_are_named_once():
    record = RECORD | {"context": "Eve ran.", "label": 1, "Answer": "Ann"}
    with pytest.warns(InputWarning, match="ignored the keys 'context', 'label';") as said:
        assert list(read_examples([record] * 3)) == [EXAMPLE] * 3
    assert len(said) == 1


@pytest.mark.parametrize(
    "answers", [["Eve", "bob", "Ann", "Bob"], "Eve|Bob|Ann", {"text": ["Eve", "Bob", "Ann"]}]
)
def test_of_several_answers_one_that_a_reader_can_give_comes_first(answers):
    assert parse([without("answer") | {"answers": answers}]) == [
        replace(EXAMPLE, other_answers=("Ann", "Eve"))
    ]


def test_cbt_keeps_its_tokens_and_raw_sentences_are_tokenised():
    cbt = {
        "sentences": ["Oh ! said 'm _so_ Day ."],
        "question": "XXXXX ____",
        "answer": "Oh",
        "options": ["Oh", "day", ""],
    }
    assert parse([cbt]) == [Example([cbt["sentences"][0].split()], ["XXXXX", "____"], 0, "Oh", ["Oh", "day"])]
    raw = {
        "sentences": ["Ann met Bob."],
        "question": "___ left.",
        "answer": "Bob",
        "options": ["Ann", "Bob"],
        "id": "q",
    }
    assert parse([raw]) == [EXAMPLE]


def test_raw_lambada_is_tokenised_and_other_text_is_not_taken_for_it():
    [example] = parse([{"text": "Ann met Bob. She waved, and so did Bob"}])
    assert (example.query, example.answer) == (["She", "waved", ",", "and", "so", "did", "XXXXX"], "Bob")
    with pytest.raises(UserError, match='give a "question" too'):
        parse([{"text": "Ann met Bob."}])


def test_record_reads_the_same_from_its_own_files_and_from_hugging_face():
    text = "Rolls-Royce met Paris-based Rolls\n@highlight\nRolls won"
    places = [{"start": start, "end": end} for start, end in [(0, 10), (16, 20), (28, 32)]]
    query = {
        "query": "@placeholder won ___ .",
        "answers": [{"text": "Rolls"}, {"text": "Rolls-Royce"}],
        "idx": 7,
    }
    own = {"passage": {"text": text, "entities": places}, "qas": [query]}
    copy = {"passage": text, "query": query["query"], "entities": ["Paris", "Rolls", "Rolls-Royce"]}
    copy |= {"answers": ["Rolls", "Rolls-Royce"], "idx": {"passage": 0, "query": 7}}
    one, other = parse([own, copy])
    assert one == other
    assert one.document == [["Rolls-Royce", "met", "Paris", "-", "based", "Rolls"], ["Rolls", "won"]]
    assert (one.answers, one.id, one.gap) == (("Rolls", "Rolls-Royce"), 7, 0)


def test_cbts_keys_with_an_option_of_two_words_or_no_answer_are_ordinary_records():
    record = {"sentences": ["Ann left New York ."], "question": "XXXXX .", "options": ["Ann", "New York"]}
    merged, unanswered = parse([record | {"answer": "Ann"}, record | {"answer": "", "options": ["Ann"]}])
    assert (merged.tokens, unanswered.answer) == (["Ann", "left", "New_York", "."], None)
