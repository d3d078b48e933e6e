"""Made-up inputs in shapes that users really have (tests/cases), each with its right result."""

import json

import pytest

import cloze_reader
import main
import utils
from cloze_reader import baselines
from cloze_reader.common.errors import InputWarning, UserError
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import make_example, read_examples
from cloze_reader.report.__main__ import main as report
from cloze_reader.report.analysis import frequency_rank, read_systems
from tests.rerank.world import apply, record, write_jsonl
from tests.support import ROOT

CASES = ROOT / "tests/cases"
RERANKER = ROOT / "tests/stored/reranker-v1/reranker"
FARM = ["hen", "barn", "mill"]


@pytest.fixture(scope="module")
def model():
    return cloze_reader.load()


@pytest.mark.parametrize(
    "name, answers, candidates",
    [
        ("cbt_export.jsonl", ["hen"], FARM),
        ("cbt_export.csv", ["hen"], FARM),
        ("options_key.jsonl", ["hen"], FARM),
        ("mask_gap.jsonl", ["hen"], FARM),
        ("ga_questions", ["goat"], ["goat", "hen", "hat"]),
        ("stanford_with_ids.txt", ["@entityaspirin"] * 3, None),
        ("answer_case.jsonl", ["Nora"], ["Nora", "goat", "hen"]),
        ("candidate_case.jsonl", ["the cat"], ["The_cat", "the_dog"]),
        ("answer_with_stop.jsonl", ["cat"], None),
        ("nested_sentences.jsonl", ["cat"], None),
    ],
)
def test_the_answer_is_one_that_the_reader_can_give(model, name, answers, candidates):
    assert next(read_examples(CASES / name)).candidates == candidates
    predictions = model.predict(CASES / name, nbest=100)
    assert [example.spell(example.answer) for example in read_examples(CASES / name)] == answers
    assert all(any(one.accepts(c.word) and c.prob > 0 for c in one.nbest) for one in predictions)


def test_one_question_in_four_shapes_is_one_example():
    names = "cbt_export.jsonl", "cbt_export.csv", "options_key.jsonl", "mask_gap.jsonl"
    first, *others = (list(read_examples(CASES / name)) for name in names)
    assert others == [first] * 3
    assert (len(first), len(first[0].document), first[0].query[first[0].gap]) == (1, 3, "XXXXX")


@pytest.mark.parametrize("format", [None, "lambada"])
def test_lambada(model, format):
    with pytest.warns(InputWarning, match="ignored the keys 'domain'"):
        predictions = model.predict(CASES / "lambada_export.jsonl", format=format)
    assert [prediction.answer for prediction in predictions] == ["nora", "fox"]


def test_ids_and_sentences(model):
    assert [one.id for one in model.predict(CASES / "stanford_with_ids.txt")] == [
        "case-1.1",
        "case-1.2",
        "case-1.3",
    ]
    assert next(read_examples(CASES / "nested_sentences.jsonl")).document[0] == [
        "Tom",
        "had",
        "a",
        "dog",
        ".",
    ]


@pytest.mark.parametrize("name, cause", [("two_gaps", "has 2 gaps"), ("answer_index", "from 0 or from 1")])
def test_refusals(model, name, cause):
    with pytest.raises(UserError, match=f"{name}.jsonl:1: .*{cause}"):
        model.evaluate(CASES / f"{name}.jsonl")


def test_main_counts_either_answer_also_from_the_cache(model, tmp_path):
    question = json.loads((CASES / "record_export.jsonl").read_text())
    said = model.predict([question])[0].prediction
    other = next(word for word in ("Norland", "Quill") if word != said)
    path = write_jsonl(
        tmp_path / "q", [question | {"answers": [other, said]}, question | {"answers": [other]}]
    )
    assert model.evaluate(path) == 50
    flags = ["--test_only", "True", "--pre_trained", ROOT / "data/aoa-small.safetensors", "--dev_file", path]
    for _ in range(2):
        main.main(list(map(str, [*flags, "--predictions_file", tmp_path / "p", "--cache_dir", tmp_path])))
        found = [(one.answers, one.correct) for one in read_predictions(tmp_path / "p")]
        assert found == [((other, said), True), ((other,), False)]


def test_either_answer_is_right_for_baselines_reports_and_the_reranker(tmp_path, capsys):
    data = CASES / "record_export.jsonl"
    baselines.main(
        ["--method", "frequency", "--dev_file", str(data), "--predictions_file", str(tmp_path / "p")]
    )
    (line,) = read_predictions(tmp_path / "p")
    assert (line.prediction, line.answers) == ("Quill", ("Ada Quill", "Quill"))
    assert "100.00 %" in capsys.readouterr().out

    bare = write_jsonl(tmp_path / "bare", [record({"Quill": 1})])
    (example,), (system,) = read_systems(data, None, [bare], ["bare"])
    assert system.correct == [True] and frequency_rank(example) == 1
    assert apply(RERANKER, data, bare, tmp_path / "out")[0]["answers"] == ["Ada Quill", "Quill"]
    assert "ceiling: 100.00 %" in capsys.readouterr().out


def test_a_cut_word_costs_only_its_row():
    words = utils.build_dict(utils.load_data(CASES / "dog_and_cat.jsonl", relabeling=False)[0])
    with pytest.warns(InputWarning, match="skipped 1 of its rows") as said:
        vectors = utils.gen_embeddings(words, 3, CASES / "vectors_cut_word.txt")
    assert vectors[[words["dog"], words["cat"]]].ravel() == pytest.approx([0.4, 0.5, 0.6, 0.2, 0.1, 0.4])
    assert len(said) == 1


def test_reordered_predictions_are_matched_by_id(tmp_path, capsys):
    data, predictions = CASES / "ids.jsonl", CASES / "ids_predictions_reordered.jsonl"
    lines = apply(RERANKER, data, predictions, tmp_path / "out")
    assert [(line["id"], line["answer"]) for line in lines] == [("q1", "Ann"), ("q2", "Bob"), ("q3", "Eve")]
    assert "Before re-ranking: 100.00 %" in capsys.readouterr().out
    report(["compare", "--dev_file", str(data), "--predictions_file", str(predictions), str(predictions)])
    assert "100.00 %" in capsys.readouterr().out


def test_a_candidate_may_hold_a_stop():
    candidates = ["U.S", "Yahoo! News"]
    example = make_example(
        "The U.S reads Yahoo! News. So do we.", "We read XXXXX.", "Yahoo! News", candidates
    )
    assert example.document == [["The", "U_._S", "reads", "Yahoo_!_News", "."], ["So", "do", "we", "."]]


def test_an_example_saved_as_tokens_reads_as_itself():
    raw = make_example(
        "He likes names. Names Inc sells them.", "He likes XXXXX.", "Names", ["Names", "Names Inc"]
    )
    assert make_example(raw.tokens, raw.query, raw.answer, raw.candidates) == raw and raw.answer == "names"
