"""Every mistake gets one line and status 2, before any slow work."""

import gzip
import pickle
from unittest.mock import patch

import pytest

from cloze_reader.common.storage import fetch, store
from cloze_reader.training.checkpoints import VERSION
from tests.runs import flags, run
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
