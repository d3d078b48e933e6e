"""main.py and the re-ranker on a folder of books, alone and mixed with files of questions."""

import pytest

import cloze_reader
from cloze_reader.baselines import main as baseline
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import read_examples
from rerank.__main__ import main as rerank
from tests.runs import assert_same_run, run
from tests.shelf import tale

SMALL = "--reader aoa --preset laptop --embedding_size 6 --hidden_size 4 --batch_size 16 --threads 1".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    folder = tmp_path_factory.mktemp("books")
    for number in range(4):
        (folder / f"{number}.txt").write_text(tale(number, 28))
    return folder


def numbers_in(path):
    return {word for example in read_examples(path) for word in example.tokens if word.isdigit()}


def test_a_run_on_books_resumes_bit_for_bit(books, tmp_path, capsys):
    flags = *SMALL, "--train_file", books, "--dev_fraction", 0.3, "--eval_iter", 2
    run(*flags, "--model_file", tmp_path / "whole", "--max_updates", 8)
    log = "".join(capsys.readouterr())
    assert "Held out 1 of the books" in log and "0 of 8 documents, 0 of" in log
    run(*flags, "--model_file", tmp_path / "halves", "--max_updates", 4)
    run(*flags, "--model_file", tmp_path / "halves", "--max_updates", 8, "--resume", True)
    assert_same_run(tmp_path / "whole", tmp_path / "halves")


def test_books_and_questions_are_mixed_and_each_is_split(books, tiny_sample, tmp_path):
    parts, predictions = [tmp_path / "train", tmp_path / "dev"], tmp_path / "predictions"
    model = cloze_reader.train(
        train_file=[tiny_sample / "train.txt", books], dev_fraction=0.3, split_files=parts,
        reader="aoa", embedding_size=6, hidden_size=4, max_updates=1, threads=1,
        model_file=tmp_path / "model", predictions_file=predictions,
    )  # fmt: skip
    assert {"Alice", "Ada"} <= set(model.members[0].vocabulary.words)
    trained, held = map(numbers_in, parts)
    assert len(held) == 1 and trained == set("0123") - held
    of_sample = [
        sum("Ada" in one.tokens or "Ben" in one.tokens or "Eve" in one.tokens for one in read_examples(part))
        for part in parts
    ]
    assert of_sample == [28, 12]
    assert len({one.id for one in read_predictions(predictions)}) == len(list(read_examples(parts[1])))


def test_the_rerankers_models_are_made_from_books(books, tiny_sample, tmp_path, capsys):
    files = ["--dev_file", f"{tiny_sample}/valid.txt", "--predictions_file", f"{tmp_path}/predictions"]
    baseline(["--method", "frequency", *files])
    flags = f"train --order 3 --features reader global --reranker {tmp_path}/reranker --train_file".split()
    rerank([*flags, str(books), *files])
    assert f"{4 * 28} distinct sentences, {4 * 28 * 15:,} tokens" in capsys.readouterr().out


def test_an_output_that_would_pass_for_a_book_is_refused(books, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(
            "--train_file",
            books,
            "--dev_fraction",
            0.3,
            "--model_file",
            tmp_path / "model",
            "--log_file",
            books / "log.txt",
        )
    assert "log.txt: would pass for one of the books" in capsys.readouterr().err
    assert len(list(books.iterdir())) == 4
