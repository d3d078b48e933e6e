"""Every mistake gets one line and status 2, before any slow work."""

import gzip
import pickle
from unittest.mock import patch

import pytest

import cloze_reader
from cloze_reader import UserError
from cloze_reader.common.storage import fetch, store
from cloze_reader.training.checkpoints import VERSION
from tests.runs import flags, run, vectors
from tests.support import ROOT, refusal

MODEL = ROOT / "tests/stored/model-v1/aoa.safetensors"


@pytest.fixture
def refused(capsys):
    def line_for(*arguments):
        with patch("main.start_backend", side_effect=AssertionError), pytest.raises(SystemExit) as stop:
            run(*arguments)
        (line,) = capsys.readouterr().err.splitlines()
        assert stop.value.code == 2
        return line

    return line_for


@pytest.mark.parametrize(
    "wrong",
    [
        *(
            ["--batch_size", "0"],
            ["--hidden_size", "-1"],
            ["--dropout_rate", "1"],
            ["--learning_rate", "nan"],
        ),
        *(["--dev_fraction", "1"], ["--dev_fraction", "0.1"], ["--random_seed", "-1"], ["--nbest", "2.5"]),
        *(["--bidir", "maybe"], ["--reader", "bert"], ["--threads", "0"], ["--log_file", ""], ["--hidden"]),
        *(["--ensemble", "top"], ["--test_only"], ["--pre_trained"], ["--test_predictions_file", "x"]),
        ["--precision", "bf16", "--rnn_backend", "scan"],
    ],
    ids=" ".join,
)
def test_a_wrong_flag_is_named(refused, tiny_sample, tmp_path, wrong):
    assert wrong[0] in refused(*flags(tiny_sample, tmp_path / "model", *wrong))


@pytest.mark.parametrize(
    "flag", ["--train_file", "--dev_file", "--test_file", "--embedding_file", "--pre_trained"]
)
def test_a_missing_or_empty_input_is_named(refused, tiny_sample, tmp_path, flag):
    arguments = flags(tiny_sample, tmp_path / "model", flag, tmp_path / "it")
    assert f"{tmp_path / 'it'}: no such file" in refused(*arguments)
    (tmp_path / "it").touch()
    assert f"{tmp_path / 'it'}: is " in refused(*arguments)


@pytest.mark.parametrize("flag", ["--model_file", "--predictions_file", "--log_file", "--metrics_file"])
def test_an_output_that_cannot_or_must_not_be_written(refused, tiny_sample, tmp_path, flag):
    train = tiny_sample / "train.txt"
    for path, cause in [
        (train / "below", "cannot be written"),
        (tmp_path, "is a folder"),
        (train, "destroy"),
    ]:
        assert cause in refused(*flags(tiny_sample, tmp_path / "model", flag, path))


def test_vectors_that_contradict_the_embedding_size(refused, tiny_sample, tmp_path):
    (tmp_path / "vectors").write_text("the 0.1 0.2\n")
    arguments = flags(tiny_sample, tmp_path / "model", "--embedding_file", tmp_path / "vectors")
    assert "size 2, not 6" in refused(*arguments)


def test_models_that_cannot_be_used(refused, tiny_sample, tmp_path):
    def line_for(model, *others):
        if isinstance(model, bytes):
            (tmp_path / "model").write_bytes(model)
            model = tmp_path / "model"
        return refused(
            "--test_only", "--pre_trained", model, "--dev_file", tiny_sample / "valid.txt", *others
        )

    whole = MODEL.read_bytes()
    assert "is damaged" in line_for(whole[:-9])
    assert "is damaged" in line_for(whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:])
    assert "is damaged" in line_for(whole.replace(b"Ada", b"Adb"))
    for original in (pickle.dumps({"params": []}, 0), gzip.compress(pickle.dumps({"params": []}, 2))):
        assert "never unpickled" in line_for(original)
    store(tmp_path / "newer", "model", VERSION + 1, *fetch(MODEL, "model", 1))
    assert "newer version" in line_for(tmp_path / "newer")
    assert "is a run state, not a model" in line_for(f"{MODEL}.state")
    assert "trained with --hidden_size 4, not 9" in line_for(MODEL, "--hidden_size", 9)
    assert "trained with --reader aoa, not as" in line_for(MODEL, "--reader", "as")


def test_no_compiler(tiny_sample, tmp_path):
    line = refusal("main.py", *flags(tiny_sample, tmp_path / "model"), env={"PATH": str(tmp_path)})
    assert "no C++ compiler" in line and "apt install g++" in line


@pytest.mark.parametrize("relabeling", [True, False])
def test_the_default_reader_refuses_text_with_nothing_to_choose_among(train, own_data, relabeling):
    for files in own_data, {"test_file": own_data["dev_file"]}:
        with pytest.raises(UserError, match="own: .* has neither.* --reader aoa"):
            train(relabeling=relabeling, **files)


def test_vectors_that_match_no_word_are_refused(train, tmp_path):
    with pytest.raises(UserError, match="vectors: has a vector for no word"):
        train(embedding_file=vectors(tmp_path, "小猫", "."))


@pytest.mark.parametrize(
    "flag", [{"preset": "laptop"}, {"aids": True}, {"max_train": 5}, {"max_dev": 5}, {"debug": True}], ids=str
)
def test_testing_refuses_our_flags_that_would_change_nothing(tiny_sample, flag):
    files = {"pre_trained": MODEL.parent / "as.safetensors", "test_file": tiny_sample / "test.txt"}
    with pytest.raises(UserError, match=f"--{next(iter(flag))}"):
        cloze_reader.train(test_only=True, **files | flag)


@pytest.mark.parametrize("flag", ["dev_file", "test_file"])
def test_an_ensemble_is_never_chosen_on_the_questions_that_it_is_scored_on(tiny_sample, tmp_path, flag):
    (tmp_path / "copy").write_bytes(gzip.compress((tiny_sample / "test.txt").read_bytes()))
    members = {"test_only": True, "pre_trained": [MODEL.parent / "as.safetensors"] * 2, "ensemble": "greedy"}
    members[flag] = tiny_sample / "test.txt"
    with pytest.raises(UserError, match="holds 10 of the 10 questions that are to be scored"):
        cloze_reader.train(select_file=tmp_path / "copy", **members)
    assert len(cloze_reader.train(select_file=tiny_sample / "valid.txt", **members).members) == 1


def test_a_cache_that_cannot_be_made_gets_one_line(tiny_sample, tmp_path):
    (tmp_path / "file").touch()
    environment = {"CLOZE_READER_CACHE": "", "XDG_CACHE_HOME": str(tmp_path / "file")}
    assert "choose another --cache_dir" in refusal(
        "main.py", *flags(tiny_sample, tmp_path / "m"), env=environment
    )
