"""JSON Lines, and `make_example` behind it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader.common.errors import UserError
from cloze_reader.formats import Example, make_example, read_examples
from tests.cloze_reader.formats.samples import read_string, refusal

GOOD = {"document": "Tom's cat slept. It didn't wake.", "question": "The XXXXX slept."}
DOCUMENT = [["Tom", "'s", "cat", "slept", "."], ["It", "did", "n't", "wake", "."]]
QUERY = ["The", "XXXXX", "slept", "."]


def test_raw_text_tokens_and_sentences_of_tokens_read_the_same(tmp_path):
    records = [GOOD, {"document": sum(DOCUMENT, []), "question": QUERY}, GOOD | {"document": DOCUMENT}]
    assert read_string(tmp_path, "\n".join(map(json.dumps, records))) == [Example(DOCUMENT, QUERY, 1)] * 3


@pytest.mark.parametrize("nothing", [None, "", " ", [], float("nan")])
def test_an_empty_answer_means_just_predict(tmp_path, nothing):
    assert read_string(tmp_path, json.dumps(GOOD | {"answer": nothing}))[0].answer is None


@pytest.mark.parametrize("id", ["q-7", 0, "007"])
def test_the_id_is_carried_and_other_keys_are_ignored(tmp_path, id):
    assert read_string(tmp_path, json.dumps(GOOD | {"id": id, "source": {}}))[0].id == id


@pytest.mark.parametrize(
    "gap",
    ["XXXXX", "xxxxx", "XXXXXX", "@placeholder", "___", "________", "ＸＸＸＸＸ", "＿＿＿"]
    + [
        "[MASK]",
        "<mask>",
        "[BLANK]",
        "{blank}",
        "[ gap ]",
        "<extra_id_0>",
        "XXXX",
        "XXX",
        "__",
        "_",
        "_ _ _",
    ],
)
@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("It was {}'s.", "It was XXXXX 's ."),
        ("It was {}’s.", "It was XXXXX 's ."),
        ('"{}," he said.', "`` XXXXX , '' he said ."),
        ('Say "{}" now', "Say `` XXXXX '' now"),
        ("Say '{}' now", "Say ` XXXXX ' now"),
        ("他 说 ：“{}。”", "他 说 ： “ XXXXX 。 ”"),
    ],
)
def test_the_gap_is_one_token_however_it_is_typed(gap, question, query):
    example = make_example("A story.", question.format(gap))
    assert (example.query, example.gap) == (query.split(), query.split().index("XXXXX"))


def test_a_question_need_not_have_a_gap():
    example = make_example("A story.", "Who slept?")
    assert (example.query, example.gap) == (["Who", "slept", "?"], None)


def test_candidates_of_several_words_are_merged_everywhere():
    example = make_example(
        "Mr. Toad left New\nYork for York.",
        "Mr. Toad left ___",
        "New  York",
        ["New York", "York", "Mr. Toad", ""],
    )
    assert example.tokens == ["Mr._Toad", "left", "New_York", "for", "York", "."]
    assert (example.query, example.gap) == (["Mr._Toad", "left", "XXXXX"], 2)
    assert (example.answer, example.candidates) == ("New_York", ["New_York", "York", "Mr._Toad"])


def test_a_token_of_the_document_is_never_split_as_an_answer():
    assert make_example(["in", "New York"], "___", "New York").answer == "New_York"
    assert make_example(["I", "can't"], "___", "can't").answer == "can't"
    assert make_example(["I", "can"], "___", "can't", ["can't", "x.y"]).candidates == ["can't", "x.y"]
    assert make_example("In 1903.", "In ___.", 1903, [1903, 1904]).candidates == ["1903", "1904"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            GOOD | {"answer": "Tom's cat", "candidates": ["cat", "dog"]},
            'the answer "Tom \'s cat" has several words',
        ),
        (GOOD | {"question": "___ and ___"}, "the question has 2 gaps"),
        (GOOD | {"candidates": "cat dog"}, "the candidates 'cat dog' are not a list"),
        (GOOD | {"answer": True}, "the answer is 'True'"),
        (GOOD | {"id": [1]}, "the id '[1]'"),
        (GOOD | {"document": " "}, "the question has no document"),
        (GOOD | {"document": None}, "the question has no document"),
        (GOOD | {"document": [4, 8]}, "the document is '[4, 8]'"),
        (GOOD | {"document": "half \ud83d"}, "the document holds bytes that are not UTF-8"),
        ({"body": "a", "question": "b"}, 'there is no "document" among the keys'),
        ("7", "expected a record"),
        ('{"document": "a', "not JSON"),
        pytest.param('{"a": ' + "[" * 100_000, "not JSON", id="deep"),
    ],
)
def test_a_bad_record_is_named_by_its_line(tmp_path, line, message):
    text = f"{json.dumps(GOOD)}\n\n{line if isinstance(line, str) else json.dumps(line)}\n"
    assert refusal(tmp_path, text).startswith(f":3: {message}")


_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("a XXXXX"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=6,
)


@pytest.mark.parametrize("key", ["document", "question", "answer", "candidates", "id"])
@given(value=_values)
def test_any_value_gives_an_example_or_a_clear_error(key, value):
    try:
        example = make_example(**GOOD | {key: value})
    except UserError as error:
        assert "; " in str(error)
    else:
        words = [*example.tokens, *example.query, *example.choices, example.answer or "none"]
        assert all(word.split() == [word] for word in words)


def test_records_from_python_read_as_their_file_does(tmp_path):
    records = [{"document": "Ada ran. Ben sat.", "question": "___ sat.", "answer": "Ben", "id": "a"}]
    (tmp_path / "q").write_text(json.dumps(records[0]))
    assert list(read_examples(iter(records))) == list(read_examples(tmp_path / "q"))
    with pytest.raises(UserError, match='record 2: there is no "question"'):
        list(read_examples([*records, {"document": "Ada ran."}]))


def test_an_unbroken_document_is_split_into_sentences():
    assert Example([["a", ".", "b"]], []).sentences == [["a", "."], ["b"]]
    assert Example([["a", ".", "b"], ["c"]], []).sentences == [["a", ".", "b"], ["c"]]


@pytest.mark.parametrize(
    "gaps", ["XXXXX ___", "[MASK] <mask>", "@placeholder XXXXX", "xxxxx [MASK]", "XXXX __", "_ x _"]
)
def test_two_gaps_are_refused_however_they_are_spelled(gaps):
    with pytest.raises(UserError, match="has 2 gaps"):
        make_example("A story.", f"The {gaps}.")


@pytest.mark.parametrize("text", ["__", "XXXX", "XXX", "_", "xxxxx", "f___"])
def test_beside_a_sure_gap_an_unsure_spelling_is_text(text):
    example = make_example(["story"], [text, "said", "XXXXX"])
    assert (example.query, example.gap) == ([text, "said", "XXXXX"], 2)


@pytest.mark.parametrize(
    "answer, candidates, right, listed",
    [
        ("tom", None, "Tom", None),
        ("CAT", None, "cat", None),  # the commoner spelling
        ("Cat", None, "Cat", None),  # which is in the document as it is
        ('"cat."', None, "cat", None),
        ("tom.", ["TOM", "cat"], "Tom", ["Tom", "cat"]),
        ("Cat", ["cat", "Tom"], "cat", ["cat", "Tom"]),
        ("cat.", ["cat.", "Tom."], "cat", ["cat", "Tom"]),
        ("yahoo!", ["Yahoo!", "cat"], "Yahoo_!", ["Yahoo_!", "cat"]),
        (1, [1, 2], "1", ["1", "2"]),
    ],
)
def test_answers_and_candidates_take_the_documents_spelling(answer, candidates, right, listed):
    example = make_example("Tom's cat saw 1 Cat at Yahoo! and fed the cat.", "___", answer, candidates)
    assert (example.answer, example.candidates) == (right, listed)
    assert right in example.tokens


@pytest.mark.parametrize("place", [0, 2, "1", 1.0])
def test_an_answer_is_never_guessed_from_its_place(place):
    with pytest.raises(UserError, match="from 0 or from 1"):
        make_example("Tom has 2 cats.", "___", place, ["Tom", "cats"])


@pytest.mark.parametrize(
    "document", [["Tom ran.", "Ann sat."], [["Tom ran."], ["Ann sat."]], [["Tom ran.", "Ann sat."]]]
)
def test_lists_of_raw_sentences_are_text(document):
    example = make_example(document, ["___ sat."])
    assert example == Example([["Tom", "ran", "."], ["Ann", "sat", "."]], ["XXXXX", "sat", "."], 0)
