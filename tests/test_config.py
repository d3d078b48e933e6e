import pytest

from config import get_args


def args_for(*arguments):
    return vars(get_args(["--train_file", "t", "--dev_file", "v", *arguments]))


def test_the_originals_defaults():
    original = {
        **{"random_seed": 1013, "relabeling": True, "hidden_size": 128, "bidir": True, "num_layers": 1},
        **{"rnn_type": "gru", "att_func": "bilinear", "batch_size": 32, "num_epoches": 100, "eval_iter": 100},
        **{
            "dropout_rate": 0.2,
            "optimizer": "sgd",
            "learning_rate": 0.1,
            "grad_clipping": 10,
            "max_dev": None,
        },
    }
    assert original.items() <= args_for("--embedding_file", "glove.txt").items()


def test_the_aoa_papers_defaults():
    paper = {
        "embedding_range": 0.05,
        "l2": 0.0001,
        "dropout_rate": 0.1,
        "word_dropout": True,
        "optimizer": "adam",
        "grad_clipping": 5,
    }
    assert (paper | {"learning_rate": 0.001, "lowercase": False}).items() <= args_for(
        "--reader", "aoa"
    ).items()


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ("--reader aoa", (384, 256)),
        ("--reader aoa --preset cbt-ne", (384, 384)),
        ("--reader aoa --preset dailymail", (384, 256)),
        ("--reader aoa --preset cbt-ne --hidden_size 7", (384, 7)),
        ("--reader as --preset dailymail", (384, 512)),
        ("--reader cas --preset pd", (256, 256)),
        ("--preset dailymail", (100, 256)),
        ("--preset laptop", (128, 128)),
    ],
)
def test_a_flag_beats_a_preset_which_beats_the_reader(arguments, sizes):
    args = args_for(*arguments.split())
    assert (args["embedding_size"], args["hidden_size"]) == sizes


@pytest.mark.parametrize(
    ("value", "meant"), [("True", True), ("false", False), ("1", True), ("no", False), ("", True)]
)
def test_booleans(value, meant):
    assert args_for("--lowercase", *value.split(), "--reader", "as")["lowercase"] is meant


@pytest.mark.parametrize(
    ("arguments", "rate"),
    [("--optimizer adam", 0.001), ("--optimizer rmsprop -lr 0.3", 0.3), ("--reader cas", 0.0005),
     ("--reader cas --optimizer sgd", 0.1), ("--reader cas --preset laptop", 0.002),
     ("--preset laptop --embedding_file glove.txt", 0.1)],
)  # fmt: skip
def test_the_learning_rate_follows_the_optimiser(arguments, rate):
    assert args_for(*arguments.split())["learning_rate"] == rate


@pytest.mark.parametrize(
    ("arguments", "counted", "hidden", "window", "bound", "l2"),
    [
        ("--reader aoa --preset cbt-ne", True, 0.5, 400, 1, 0),
        ("--reader as --preset laptop", True, 0.5, 400, 1, 0),
        ("--reader aoa --preset laptop --l2 0.5", True, 0.5, 400, 1, 0.5),
        ("--reader aoa --preset cbt-cn --count_vectors False", False, 0.5, 400, 0.05, 0.0001),
        ("--reader aoa --preset cbt-cn --embedding_file glove.txt", False, 0.5, 400, 0.05, 0.0001),
        ("--reader aoa --preset cnn", False, 0, 0, 0.05, 0.0001),
        ("--reader aoa --count_vectors True", True, 0, 0, 1, 0),
        ("--reader stanford --preset laptop", False, 0, 400, 0.01, 0),
    ],
)
def test_the_aids_come_with_cbts_presets(arguments, counted, hidden, window, bound, l2):
    args = args_for(*arguments.split())
    names = "count_vectors", "hide_names", "average_weights", "embedding_range", "l2"
    assert [args[name] for name in names] == [counted, hidden, window, bound, l2]
    assert "hide_names" not in args["chosen"]  # or a run from before the aids could not resume


def test_debug_reads_100_examples():
    assert {"max_train": 100, "max_dev": 100}.items() <= args_for("--debug", "True").items()
