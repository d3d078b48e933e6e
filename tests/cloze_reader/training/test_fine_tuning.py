"""What a run takes from the model that it starts from, and what it adds."""

import warnings

import numpy as np
import pytest

import cloze_reader
from cloze_reader import UserError
from tests.runs import vectors
from tests.support import ROOT

CASES = ROOT / "tests/cases/runs"
SMALL = {"embedding_size": 8, "hidden_size": 8, "threads": 1}


def test_fine_tuning_adds_words_and_takes_its_own_rate_and_seed(train, own_data, tmp_path):
    first = train("first", reader="aoa", embedding_size=6, lr=0.3, random_seed=7)
    options = own_data | {"pre_trained": first.path}
    question = "Zed saw Quill and Ada .", "XXXXX saw Ada"

    grown = train(lr=0, **options)
    assert grown.vocabulary.words[: len(first.vocabulary.words)] == first.vocabulary.words
    assert "Zed" in grown.vocabulary.ids and "Zed" not in first.vocabulary.ids
    before, after = (cloze_reader.load(model.path).answer(*question).attention for model in (first, grown))
    np.testing.assert_allclose(after, before, rtol=1e-6)

    seeded = train(lr=0, embedding_file=vectors(tmp_path, "zed", "saw"), **options)
    changed = (seeded.embeddings != grown.embeddings).any(axis=1)
    assert np.flatnonzero(changed).tolist() == [seeded.vocabulary.ids["Zed"]]
    assert seeded.embeddings[changed].tolist() == [[1, 2, 3, 4, 5, 6]]
    settings = train(**options).settings
    assert (settings.learning_rate, settings.random_seed) == (0.001, 1013)


def test_fine_tuning_takes_the_laptop_presets_rate(train):
    first = train("first", reader="aoa", lr=0.3)
    assert train(pre_trained=first.path, preset="laptop").settings.learning_rate == 0.002


def test_fine_tuning_takes_the_aids_that_a_trained_model_can_use(train):
    def aids(model, **others):
        settings = train(pre_trained=model.path, **others).settings
        return settings.hide_names, settings.average_weights, settings.gap_guide, settings.count_vectors

    plain, aided = train("plain", reader="aoa"), train("aided", reader="aoa", aids=True)
    assert aids(plain) == (0, 0, 0, False) and aids(plain, preset="laptop") == (0.5, 400, 0, False)
    assert aids(aided) == (0.5, 400, 0, True) and aids(aided, aids=False, gap_guide=7) == (0, 0, 7, True)
    with pytest.raises(UserError, match="--hops is a setting of ga, and not of aoa"):
        aids(plain, hops=2)


@pytest.mark.parametrize(("relabeling", "new"), [(True, "six_candidates.jsonl"), (False, "new_names.jsonl")])
def test_the_stanford_reader_refuses_what_it_has_no_labels_for_until_it_is_fine_tuned(
    tmp_path, relabeling, new
):
    def train(name, data, **others):
        files = {"train_file": CASES / data, "dev_file": CASES / data, "model_file": tmp_path / name}
        return cloze_reader.train(optimizer="adam", lr=0.03, num_epoches=10, **files | others)

    first = train("first", "two_candidates.jsonl", relabeling=relabeling, **SMALL)
    with pytest.raises(
        UserError, match="has labels .*, so it cannot give (80|100).0% of the answers; fine-tune"
    ):
        first.predict(CASES / new)
    tuned = train("tuned", new, pre_trained=first.path)
    with warnings.catch_warnings(action="error"):
        predictions = tuned.predict(CASES / new, nbest=6)
    assert all(choice.prob > 0 for prediction in predictions for choice in prediction.nbest)
    assert len({prediction.answer for prediction in predictions if prediction.correct}) > 1

    labels = len(first.members[0].vocabulary.labels)
    files = {"train_file": CASES / new, "dev_file": CASES / new, "model_file": tmp_path / "still"}
    still = cloze_reader.train(pre_trained=first.path, lr=0, max_updates=1, **files).members[0]
    np.testing.assert_array_equal(still.weights["output.W"][:, :labels], first.members[0].weights["output.W"])
