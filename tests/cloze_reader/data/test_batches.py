"""Batches in which a story's questions go together."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloze_reader.data.batches import BatchMaker
from cloze_reader.training.checkpoints import SavedModel
from tests.networks import corpus_of, settings_for, traits_of, vocabulary_for
from tests.runs import assert_same_run, flags, run


def news(sizes, renumbered):
    """Shuffled questions. Each copy of a story may have entity numbers of its own, as in DeepMind's files."""
    rng, questions = random.Random(0), []
    for story, size in enumerate(sizes):
        for question in range(size):
            a, b = (f"@entity{n}" for n in (rng.sample(range(9), 2) if renumbered else (0, 1)))
            questions.append((f"{a} met {b} in s{story} {'. ' * (story % 3)}", f"XXXXX q{question} {a}", b))
    rng.shuffle(questions)
    return questions


def maker_for(corpus, reader, **changes):
    settings = settings_for(reader, share_documents=True, **changes)
    return BatchMaker(corpus, vocabulary_for(corpus, settings), settings, traits_of(settings))


@pytest.mark.parametrize("reader", ["stanford", "aoa", "ga"])
@given(st.lists(st.integers(1, 8), min_size=1, max_size=60), st.booleans())
def test_each_story_is_one_row_of_one_batch_wherever_its_questions_stand(reader, sizes, renumbered):
    maker = maker_for(corpus_of(*news(sizes, renumbered)), reader)
    order = maker.training_order(0)
    assert sorted(np.concatenate(order)) == list(range(sum(sizes))) and max(map(len, order)) <= 40
    batches = [maker.training_batch(examples, 0) for examples in order]
    assert sum(len(np.unique(batch.document, axis=0)) for batch in batches) == len(sizes)
    for batch in batches:  # the query's entity is still the first, and the answer the second
        assert (batch.query[:, 2] == batch.document[:, 0]).all()
        assert (batch.answer == (2 if reader == "stanford" else batch.document[:, 2])).all()
        for answer, columns in zip(batch.answer, batch.choice_columns, strict=False):
            assert columns[1] == answer


def test_a_story_with_more_questions_than_a_batch_is_cut():
    assert sorted(map(len, maker_for(corpus_of(*news([96], False)), "aoa").training_order(0))) == [32] * 3


def test_relabelled_copies_of_a_story_share_a_row_in_prediction_too():
    maker = maker_for(corpus_of(*news([4] * 12, True)), "stanford", batch_size=4)
    assert [len(np.unique(maker.batch(batch).document, axis=0)) for batch in maker.evaluation_order(6)] == [
        4
    ] * 3


@pytest.mark.parametrize("reader", ["stanford", "aoa"])
def test_a_run_on_shared_documents_resumes_bit_for_bit(tmp_path, reader):
    records = [
        dict(zip(["document", "question", "answer"], q, strict=True)) for q in news([3, 5, 4] * 3, True)
    ]
    for name in "train.txt", "valid.txt":
        (tmp_path / name).write_text("\n".join(map(json.dumps, records)))
    for name, stop in ("model", 3), ("model", 8), ("unbroken", 8):
        others = ["--aids", "--dropout_rate", 0.2, "--threads", 3, "--resume", "--max_updates", stop]
        run(*flags(tmp_path, tmp_path / name, *others, reader=reader))
    assert_same_run(tmp_path / "model", tmp_path / "unbroken")
    assert SavedModel.read(tmp_path / "model").settings.share_documents


def test_where_few_questions_share_a_document_the_run_is_as_without_the_aid(tiny_sample, tmp_path):
    for share in True, False:
        others = ["--max_updates", 3, "--share_documents", share]
        run(*flags(tiny_sample, tmp_path / str(share), *others, reader="stanford"))
    assert_same_run(tmp_path / "True", tmp_path / "False")
