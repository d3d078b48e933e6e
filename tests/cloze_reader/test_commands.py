"""The flags and files that every system's command shares."""

import pytest

import theano_backend

import ask
import main
from cloze_reader import baselines, classifier
from cloze_reader.evaluation.predictions import read_predictions
from cloze_reader.formats import read_examples
from tests.support import ROOT

READER = ["--reader=as", "--embedding_size=4", "--hidden_size=3", "--max_updates=1"]
COMMANDS = [(main.main, READER), (classifier.main, []), (baselines.main, ["--method=frequency"])]


def test_every_command_makes_the_same_split_and_answers_the_same_questions(
    tiny_sample, tmp_path, monkeypatch
):
    outcomes = []
    for number, (command, own) in enumerate(COMMANDS):
        (tmp_path / str(number)).mkdir()
        monkeypatch.chdir(tmp_path / str(number))
        shared = "--dev_fraction 0.25 --max_dev 7 --split_files train dev --log_file log"
        shared += " --predictions_file answers"
        command([*own, "--train_file", str(tiny_sample / "train.txt"), *shared.split()])
        ids = [[example.id for example in read_examples(part)] for part in ("train", "dev")]
        assert [said.id for said in read_predictions("answers")] == ids[1] and list(map(len, ids)) == [30, 7]
        assert "of 7 examples" in (tmp_path / str(number) / "log").read_text()
        outcomes.append(ids)
    assert outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize(("command", "own"), COMMANDS)
def test_every_command_refuses_the_same_mistakes(command, own, capsys):
    for flags, cause in [
        ("--train_file t --dev_file d --dev_fraction 0.1", "not both"),
        ("--train_file t --dev_file d --split_files a b", "--split_files needs a --dev_fraction"),
        ("--train_file t --test_file d --max_dev 3", "never the --test_file"),
    ]:
        with pytest.raises(SystemExit, match="2"):
            command([*own, *flags.split()])
        assert cause in capsys.readouterr().err


def test_a_second_classifier_keeps_the_first(tiny_sample, tmp_path):
    flags = {"train_file": tiny_sample / "train.txt", "model_file": tmp_path / "model"}
    classifier.train(features=["ngram"], **flags)
    first = (tmp_path / "model").read_bytes()
    classifier.train(**flags)
    assert (tmp_path / "model.previous").read_bytes() == first != (tmp_path / "model").read_bytes()


def test_ask_uses_as_many_threads_as_it_is_given(monkeypatch):
    asked, set_threads = [], theano_backend.set_threads
    monkeypatch.setattr(theano_backend, "set_threads", lambda n: asked.append(n) or set_threads(n))
    ask.main(["--document", str(ROOT / "data/story.txt"), "--question", "XXXXX said.", "--threads", "1"])
    assert asked == [1]
