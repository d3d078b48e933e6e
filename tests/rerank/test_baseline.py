import json

import pytest

from tests.rerank.world import read_jsonl, run, write_cbt


def baseline(train, questions, outputs, *flags):
    run("baseline", "--train_file", train, "--dev_file", *questions, "--predictions_file", *outputs, *flags)


@pytest.fixture
def pets(tmp_path):
    sentences = ["the cat purrs", "the dog barks", "the dog runs", "the dog runs"]
    return write_cbt(tmp_path / "train.txt", [(sentences, "the XXXXX purrs", "dog", ["cat", "dog"])])


def question(path, answer):
    # The document speaks for the fox, and must not be heard.
    return write_cbt(path, [(["the fox purrs"] * 2, "the XXXXX purrs", answer, ["fox", "dog", "cat"])])


def test_worked_example(pets, tmp_path, capsys):
    # Both orders fall back to discounts of 0.5, 1 and 1.5, and every context keeps γ = 1/2. Among 8 words,
    # a seen one has p = 0.5/9 + 1/16 = 34/288, and an unseen one 18/288. So, in 288ths:
    #          p(word | the)       p(purrs | word)
    #   cat    48 + 17 = 65        144 + 17 = 161
    #   dog    96 + 17 = 113       17
    #   fox    9                   34
    products = {"cat": 65 * 161, "dog": 113 * 17, "fox": 9 * 34}
    baseline(pets, [question(tmp_path / "test.txt", "cat")], [tmp_path / "out.jsonl"], "--order", 2)

    nbest = [{"word": word, "prob": pytest.approx(p / 12692, rel=1e-5)} for word, p in products.items()]
    assert read_jsonl(tmp_path / "out.jsonl") == [
        {"id": 0, "prediction": "cat", "answer": "cat", "nbest": nbest}
    ]
    assert "Dev accuracy: 100.00 % (1 of 1" in capsys.readouterr().out


def test_answers_several_files_and_their_answers_change_no_choice(pets, tmp_path):
    questions = [question(tmp_path / f"{answer}.txt", answer) for answer in ("cat", "fox")]
    outputs = [tmp_path / "one.jsonl", tmp_path / "two.jsonl"]
    baseline(pets, questions, outputs, "--nbest", 2)
    (one,), (two,) = map(read_jsonl, outputs)
    assert [choice["word"] for choice in one["nbest"]] == ["cat", "dog"]
    assert two == one | {"answer": "fox"}


def test_without_candidates_it_ranks_no_punctuation(pets, tmp_path):
    record = {"document": "the cat , the dog .", "question": "the XXXXX purrs", "answer": "cat"}
    (tmp_path / "test.jsonl").write_text(json.dumps(record))
    baseline(pets, [tmp_path / "test.jsonl"], [tmp_path / "out.jsonl"])
    (line,) = read_jsonl(tmp_path / "out.jsonl")
    assert {choice["word"] for choice in line["nbest"]} == {"the", "cat", "dog"}


def test_entity_markers_do_not_tie(tmp_path):
    markers, sentences = ["@entity0", "@entity1"], ["@entity0 sings", "@entity1 dances"]
    asked = [
        (sentences, "XXXXX sings", "@entity0", markers),
        (sentences, "XXXXX dances", "@entity1", markers),
    ]
    questions = write_cbt(tmp_path / "news.txt", asked)
    baseline(questions, [questions], [tmp_path / "out.jsonl"])
    assert [line["prediction"] for line in read_jsonl(tmp_path / "out.jsonl")] == markers


def test_its_predictions_can_be_reranked(world, trained, tmp_path, capsys):
    baseline(world.train, [world.test], [tmp_path / "out.jsonl"])
    accuracy = capsys.readouterr().out.split("Dev accuracy: ")[1].splitlines()[0]
    files = ["--predictions_file", tmp_path / "out.jsonl", "--output_file", tmp_path / "again.jsonl"]
    run("apply", "--reranker", trained, "--dev_file", world.test, *files)
    assert f"Before re-ranking: {accuracy}" in capsys.readouterr().out


def test_refusals(pets, tmp_path, refused):
    output = tmp_path / "out.jsonl"
    assert "one --predictions_file for each" in refused(baseline, pets, [pets, pets], [output])
    assert "given twice" in refused(baseline, pets, [pets, pets], [output, output])
    assert "given twice" in refused(baseline, pets, [pets], [pets])
    assert "absent.txt: no such file" in refused(baseline, tmp_path / "absent.txt", [pets], [output])
    assert not output.exists()
