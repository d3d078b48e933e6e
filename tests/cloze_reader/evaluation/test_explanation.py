import numpy as np

from cloze_reader import Answer
from cloze_reader.evaluation.predictions import Choice
from cloze_reader.formats.example import GAP, Example


def answer(sentences, weights, word="Bob"):
    example = Example([sentence.split() for sentence in sentences], [GAP], 0)
    return Answer(example, [Choice(word, 0.75), Choice("Ann", 0.25)], np.array(weights))


def test_word_and_probability_are_the_first_choice():
    assert repr(answer(["Bob Ann"], [0.75, 0.25])) == "Answer(word='Bob', prob=0.750)"


def test_sentence_is_where_the_best_word_gets_most_attention_in_all():
    found = answer(["Ann saw Bob", "Bob is Bob"], [0.4, 0, 0.25, 0.2, 0, 0.15])
    assert found.sentence == ["Bob", "is", "Bob"]


def test_unbroken_news_is_split_into_sentences():
    assert answer(["Bob ran . Bob hid ."], [0.1, 0, 0, 0.9, 0, 0]).sentence == ["Bob", "hid", "."]


def test_a_candidate_that_the_document_lacks_has_no_sentence():
    assert answer(["Ann ran ."], [1, 0, 0]).sentence == []


def test_a_reader_without_attention_has_no_sentence():
    assert answer(["Bob ran ."], [0, 0, 0]).sentence == []
