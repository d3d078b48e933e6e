"""The tables of settings, against the papers and against each other."""

from dataclasses import asdict, fields

import pytest

import config
from cloze_reader import UserError
from cloze_reader.common.settings import Settings
from cloze_reader.training import recipes
from cloze_reader.training.checkpoints import SMALL_MODEL, SavedModel
from cloze_reader.training.recipes import log_recipe

GLOVE = "--embedding_file glove.txt"
NO_AIDS = dict.fromkeys(["gap_guide", "count_vectors", "hide_names", "average_weights", "share_documents"], 0)
ALL_PAPERS = {
    "batch_size": 32,
    "num_layers": 1,
    "bidir": True,
    "rnn_type": "gru",
    "lr_decay": 1,
    "in_query": False,
}
# From the papers, and for what they leave open, from docs/models.md.
COLUMNS = "optimizer learning_rate grad_clipping dropout_rate l2 embedding_range max_words"
PAPERS = {
    "stanford": ("sgd", 0.1, 10, 0.2, 0, 0.01, 50_000),
    "as": ("adam", 0.001, 10, 0, 0, 0.1, 0),
    "cas": ("adam", 0.0005, 10, 0, 0, 0.1, 0),
    "aoa": ("adam", 0.001, 5, 0.1, 0.0001, 0.05, 0),
}
SIZES = {  # embedding and hidden; where a paper gives none, those for CNN hold
    "stanford": {"cnn": (100, 128), "dailymail": (100, 256)},
    "as": {"cnn": (128, 384), "dailymail": (384, 512), "cbt-ne": (384, 384), "cbt-cn": (384, 256)},
    "cas": {"cnn": (384, 256), "cbt-ne": (384, 384), "cbt-cn": (384, 384), "pd": (256, 256)},
    "aoa": {"cnn": (384, 256), "cbt-ne": (384, 384), "cbt-cn": (384, 256)},
}


def args_for(arguments=""):
    return config.get_args(["--train_file", "t", "--dev_file", "v", *arguments.split()])


@pytest.fixture(autouse=True)
def glove(tmp_path, monkeypatch):
    (tmp_path / "glove.txt").write_text("the" + " 0.5" * 100)
    monkeypatch.chdir(tmp_path)


def settings_for(arguments):
    return asdict(recipes.settings_for(args_for(arguments).given))


@pytest.mark.parametrize("preset", ["", "cnn", "dailymail", "cbt-ne", "cbt-cn", "pd"])
@pytest.mark.parametrize("reader", PAPERS)
def test_a_reader_has_its_papers_settings_and_no_aid(reader, preset, caplog):
    paper = NO_AIDS | ALL_PAPERS | dict(zip(COLUMNS.split(), PAPERS[reader], strict=True))
    paper["embedding_size"], paper["hidden_size"] = SIZES[reader].get(preset, SIZES[reader]["cnn"])
    if preset == "pd":
        paper |= {"max_words": 100_000} | ({"dropout_rate": 0.1} if reader == "cas" else {})
    flags = f"--reader {reader} {GLOVE * (reader == 'stanford')} {'--preset ' * bool(preset)}{preset}"
    settings = settings_for(flags)
    assert {name: settings[name] for name in paper} == paper
    with caplog.at_level("INFO", "cloze_reader"):
        log_recipe(Settings(**settings), preset, {"pre_trained": "", "embedding_file": "glove"})
    assert caplog.messages[0].endswith("Reader, with the settings of its paper")


def test_the_originals_defaults():
    original = {"random_seed": 1013, "relabeling": True, "att_func": "bilinear", "num_epoches": 100}
    assert (original | {"eval_iter": 100, "max_dev": None}).items() <= vars(args_for(GLOVE)).items()


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [("--reader aoa --preset cbt-ne --hidden_size 7", (384, 7)), ("--preset laptop", (128, 128))],
)
def test_a_flag_beats_a_preset_which_beats_the_reader(arguments, sizes):
    args = args_for(arguments)
    assert (args.embedding_size, args.hidden_size) == sizes


@pytest.mark.parametrize(
    ("value", "meant"), [("True", True), ("false", False), ("1", True), ("no", False), ("", True)]
)
def test_booleans(value, meant):
    assert args_for(f"--lowercase {value} --reader as").lowercase is meant


@pytest.mark.parametrize(
    ("arguments", "optimizer", "rate"),
    [
        ("", "adam", 0.001),
        ("-lr 0.3", "adam", 0.3),
        (f"-lr 0.3 {GLOVE}", "sgd", 0.3),
        ("--optimizer sgd", "sgd", 0.1),
        ("--reader cas --optimizer sgd", "sgd", 0.1),
        ("--reader cas --preset laptop", "adam", 0.002),
        ("--reader cas --preset laptop --aids False", "adam", 0.0005),
        ("--reader cas --preset cbt-ne --aids", "adam", 0.0005),
        (f"--preset laptop --aids False {GLOVE}", "sgd", 0.1),
        (f"--aids {GLOVE}", "adam", 0.002),
        (f"--aids --optimizer sgd {GLOVE}", "sgd", 0.1),
    ],
)
def test_the_learning_rate_follows_the_optimiser_and_never_leads_it(arguments, optimizer, rate):
    args = args_for(arguments)
    assert (args.optimizer, args.learning_rate) == (optimizer, rate)


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        ("--reader aoa --preset cbt-ne --aids True", (2000, True, 0.5, 400, True, 1, 0)),
        ("--reader as --preset laptop", (0, True, 0.5, 400, True, 1, 0)),
        ("--reader aoa --preset laptop --aids False", (0, False, 0, 0, False, 0.05, 0.0001)),
        ("--reader aoa --preset laptop --aids False --gap_guide 9", (9, False, 0, 0, False, 0.05, 0.0001)),
        ("--reader aoa --preset laptop --l2 0.5", (2000, True, 0.5, 400, True, 1, 0.5)),
        ("--reader aoa --aids --count_vectors False", (2000, False, 0.5, 400, True, 0.05, 0.0001)),
        (f"--reader aoa --aids {GLOVE}", (2000, False, 0.5, 400, True, 0.05, 0.0001)),
        ("--reader aoa --aids --lowercase --word_dropout False", (2000, True, 0, 400, True, 1, 0)),
        ("--reader aoa --count_vectors True", (0, True, 0, 0, False, 1, 0)),
        (f"--reader stanford --preset laptop {GLOVE}", (2000, False, 0, 1000, True, 0.7, 0)),
        (f"--reader stanford --aids --att_func avg {GLOVE}", (0, False, 0, 1000, True, 0.7, 0)),
        ("--reader stanford --aids", (2000, True, 0, 1000, True, 1, 0)),
        ("--reader stanford --preset laptop --aids False", (0, False, 0, 0, False, 0.01, 0)),
    ],
)
def test_aids_are_asked_for_together_or_one_by_one(arguments, values):
    settings = settings_for(arguments)
    assert tuple(settings[name] for name in [*NO_AIDS, "embedding_range", "l2"]) == values


@pytest.mark.parametrize(
    ("arguments", "whole_words"),
    [
        ("--preset cbt-ne", False),
        ("--preset cbt-ne --word_dropout True", True),
        ("--preset cbt-ne --aids True", True),
        ("--preset laptop", True),
        ("--preset laptop --aids False", False),
    ],
)
def test_aoa_drops_whole_words_only_when_asked_or_aided(arguments, whole_words):
    assert settings_for(f"--reader aoa {arguments}")["word_dropout"] is whole_words


@pytest.mark.parametrize(
    "arguments",
    [
        *("--reader aoa --att_func bilinear", "--reader as --hops 2", "--reader aoa --cas_mode max"),
        *("--reader as --gap_guide 5", "--reader cas --word_dropout", "--reader ga --word_dropout"),
        *("--hide_names 0.5", "--in_query", "--reader aoa --relabeling", "--reader aoa --cas_softmax"),
        *("--reader aoa --lowercase --hide_names 0.5", "--reader as --word_dropout"),
        *(
            "--att_func last --gap_guide 5",
            f"{GLOVE} --count_vectors",
            "--pre_trained m --count_vectors",
        ),
    ],
)
def test_a_flag_that_would_change_nothing_is_refused(arguments):
    with pytest.raises(UserError, match=[word for word in arguments.split() if word.startswith("--")][-1]):
        settings_for(arguments)


@pytest.mark.parametrize("reader", config.READERS)
def test_any_reader_lets_an_aid_be_turned_off(reader):
    off = " ".join(f"--{name} 0" for name in NO_AIDS)
    assert NO_AIDS.items() <= settings_for(f"--reader {reader} --preset laptop {off}").items()


@pytest.mark.parametrize("preset", config.PRESETS)
def test_a_copy_of_a_reader_under_another_name_takes_every_preset(preset, monkeypatch):
    monkeypatch.setitem(config.READERS, "mine", config.READERS["stanford"])
    assert settings_for(f"--reader mine --preset {preset}") == settings_for(f"--preset {preset}") | {
        "reader": "mine"
    }


def test_every_setting_belongs_to_a_reader_and_has_a_flag():
    declared = {name for recipe in config.READERS.values() for name in recipe.settings}
    assert declared == {field.name for field in fields(Settings)} - {"reader", "network"}
    assert declared <= vars(config.make_parser().parse_args([])).keys()


def test_the_log_names_the_aids_and_the_changes(caplog):
    settings = settings_for("--reader aoa --preset cbt-ne --gap_guide 9 --hidden_size 7")
    with caplog.at_level("INFO", "cloze_reader"):
        log_recipe(Settings(**settings), "cbt-ne", {"pre_trained": "", "embedding_file": ""})
    assert caplog.messages == [
        "Training the AoA Reader",
        "Settings that differ from the paper's: hidden_size 7 (the paper: 384)",
        "Our aids to training, which the paper does not have: gap_guide",
    ]


def test_in_fine_tuning_the_settings_are_the_models_and_the_flags_hold_no_others():
    flags = config.parse_flags(["--train_file=t", "--dev_file=v", f"--pre_trained={SMALL_MODEL}"])
    settings = recipes.settings_for(flags.given, SavedModel.read(SMALL_MODEL))
    assert (settings.reader, settings.optimizer, settings.dropout_rate) == ("aoa", "adam", 0.1)
    assert "hide_names" in recipes.aids_of(settings)
    assert vars(flags).keys().isdisjoint(asdict(settings))


def test_debug_reads_100_examples():
    assert {"max_train": 100, "max_dev": 100}.items() <= vars(args_for("--debug True")).items()
