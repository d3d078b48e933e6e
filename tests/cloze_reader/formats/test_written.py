"""The user's own text and spellings, from a record to the corpus, a split file and the predictions."""

import json
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader import baselines
from cloze_reader.common.errors import UserError
from cloze_reader.data.corpus import Corpus
from cloze_reader.evaluation.predictions import read_matching, read_predictions, to_predictions
from cloze_reader.formats import make_example, read_examples
from cloze_reader.formats.split_records import to_record
from cloze_reader.formats.tokeniser import tokenise
from cloze_reader.formats.written import align, detokenise
from rerank import FEATURES, Models, Reranker
from tests.cloze_reader.formats.samples import SAMPLES, parse
from tests.rerank.world import record, write_jsonl
from utils import load_corpus

RECORD = {
    "id": "q",
    "document": "Water is scarce.  Bob Reed (of AT&T) sold it.",
    "question": "“[MASK]” sold it to AT&T.",
    "answer": "Bob Reed",
    "candidates": ["Bob Reed", "AT&T", "water"],
}
EXAMPLE = make_example(**RECORD)


def test_the_text_is_kept_beside_the_tokens():
    assert EXAMPLE.candidates == ["Bob_Reed", "AT_&_T", "Water"]
    assert list(map(EXAMPLE.spell, EXAMPLE.candidates)) == RECORD["candidates"]
    assert (EXAMPLE.document_text, EXAMPLE.question_text) == (RECORD["document"], "“XXXXX” sold it to AT&T.")


@pytest.mark.parametrize("split", [str, str.split])
def test_a_document_that_came_as_tokens_is_detokenised_with_its_phrases_apart(split):
    example = make_example(split("`` Bob Reed ca n't , '' I said ."), "___", None, ["Bob Reed"])
    assert example.document_text == '"Bob Reed can\'t," I said.'


@given(st.text("ant'sX.,\"-_([ \n“”‘’…—\u00ad\u0301&3"))
def test_each_token_is_found_in_its_text(text):
    tokens = sum(tokenise(text), [])
    pieces = align(tokens, text)
    assert unicodedata.normalize("NFC", text).endswith("".join(map("".join, pieces)))
    for token, (word, _) in zip(tokens, pieces, strict=True):
        letters = [] if token in ("-LRB-", "-LSB-") else list(filter(str.isalnum, token))
        assert word and list(filter(str.isalnum, word)) == letters


@pytest.mark.parametrize(
    "tokens, text",
    [
        ("her '' Baker '' won", 'her "Baker" won'),
        ("all day . '' She left .", 'all day." She left.'),
        ("` Go . ' ' I will . '", "'Go.' 'I will.'"),
    ],
)
def test_a_quote_that_could_open_or_close_does_the_right_one(tokens, text):
    assert detokenise(tokens.split()) == text


def test_the_corpus_keeps_the_text_without_changing_its_identity(tmp_path):
    examples = [SAMPLES["cbt"][0], EXAMPLE, SAMPLES["cbt"][1]]
    corpus, bare = Corpus.of(examples), Corpus.of(replace(one, written=None) for one in examples)
    assert [corpus.example(index).written for index in range(3)] == [None, EXAMPLE.written, None]
    assert corpus.subset(slice(1, 2)).written(0) == EXAMPLE.written
    assert corpus.identity == bare.identity and bare.texts.size == bare.text_spans.size == 0
    path = write_jsonl(tmp_path / "q", [RECORD])
    assert [load_corpus(path, cache_dir=tmp_path).written(0) for _ in range(2)] == [EXAMPLE.written] * 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("example", [EXAMPLE, SAMPLES["stanford"][0], SAMPLES["lambada"][0]])
def test_a_split_file_reads_back_as_it_was(tmp_path, example):
    saved = Corpus.of([example]).example(0)
    (read,) = read_examples(write_jsonl(tmp_path / "q", [to_record(saved) | {"cloze_reader": "split"}]))
    assert replace(read, document=[read.tokens]) == saved and read.written == example.written


@pytest.mark.filterwarnings("error")
def test_an_edited_split_file_is_refused_with_a_remedy_that_works():
    edited = to_record(EXAMPLE) | {"cloze_reader": "split", "question": "___ sold it."}
    with pytest.raises(UserError, match='question.*; remove its key "as_written"'):
        parse([edited])
    del edited["as_written"]
    assert [one.query for one in read_examples([edited])] == [["XXXXX", "sold", "it", "."]]


def test_readers_and_baselines_answer_in_the_users_spelling(tmp_path):
    (read,) = to_predictions(Corpus.of([EXAMPLE]), [np.array([0.2, 0.5, 0.3])], 3)
    assert ([c.word for c in read.nbest], read.answer) == (["AT&T", "water", "Bob Reed"], "Bob Reed")
    files = ["--dev_file", write_jsonl(tmp_path / "q", [RECORD]), "--predictions_file", tmp_path / "p"]
    baselines.main(["--method", "frequency", *map(str, files)])
    assert {c.word for c in read_predictions(tmp_path / "p")[0].nbest} == set(RECORD["candidates"])


def test_predictions_that_spell_tokens_still_match(tmp_path):
    def matched(*words):
        path = write_jsonl(tmp_path / "p", [record(dict.fromkeys(words, 0.3), words[0], "q")])
        return read_matching(path, [EXAMPLE], "q")

    (prediction,) = matched(*EXAMPLE.candidates)
    assert [prediction] == matched(*RECORD["candidates"]) and prediction.correct
    assert json.loads(prediction.to_json())["prediction"] == "Bob Reed"


def test_features_get_tokens_and_the_user_gets_spellings(monkeypatch):
    monkeypatch.setitem(FEATURES, "named", lambda example, nbest, _: [c.word in example.query for c in nbest])
    (prediction,) = to_predictions(Corpus.of([EXAMPLE]), [np.array([0.5, 0.2, 0.3])], 3)
    assert Reranker({"named": 1}, 3, Models(0)).rerank(EXAMPLE, prediction).prediction == "AT&T"
