"""The one place where flags become `Settings`, and how the log compares those with the reader's paper."""

import logging
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any

from cloze_reader import config
from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.settings import Architecture, Settings
from cloze_reader.data.embeddings import vector_size
from cloze_reader.training.checkpoints import SavedModel, SavedRun
from cloze_reader.training.reader_lookup import check_own_reader, name_of

if TYPE_CHECKING:
    from cloze_reader.network.graph import Reader

Given = dict[str, Any]  # the flags that the user typed

ARCHITECTURE = [field.name for field in fields(Architecture)]
NOT_INHERITED = ("learning_rate", "lr_decay", "random_seed", "gap_guide")  # in fine-tuning

_TESTING_FLAGS = """test_only pre_trained dev_file test_file dev_fraction select_file ensemble format max_dev
    debug cache_dir batch_size nbest predictions_file test_predictions_file split_files members_file log_file
    threads rnn_backend precision"""
# The Stanford code needs these training flags in testing too, so its command lines have them.
_STANFORD_FLAGS = """train_file embedding_file model_file random_seed num_epoches eval_iter dropout_rate
    optimizer learning_rate grad_clipping"""

log = logging.getLogger(__name__)


def settings_for(
    given: Given, model: SavedModel | None = None, run: SavedRun | None = None, own: "Reader | None" = None
) -> Settings:
    """The settings of a new run; or with a `model`, of testing or fine-tuning it; or of resuming a `run`."""
    stored = run or model
    reader = stored.settings.reader if stored else (config.DEFAULTS | given)["reader"]
    recipe = recipe_of(stored.settings) if stored else config.READERS[reader]
    if run and given.get("reader", reader) != reader:
        raise run.refusal("reader", f"{reader}, not {given['reader']}")
    if stored:
        check_own_reader(own, [stored.settings])
    config.check_settings(reader, recipe, given)
    if model:
        _check_fits(model, recipe, given)
    if model and given.get("test_only"):
        changes = {name: given[name] for name in given.keys() & {"batch_size", "rnn_backend"}}
        return replace(model.settings, **changes)

    asked = ({"optimizer": model.settings.optimizer} if model else {}) | given
    values = config.merged(recipe, asked)
    if model:  # it keeps every setting that no flag, preset or aid asks to change
        changed = {*config.chosen(recipe, asked), *NOT_INHERITED}.intersection(recipe.settings)
        settings = replace(model.settings, **{name: values[name] for name in changed - set(ARCHITECTURE)})
    else:
        if "embedding_file" in given:
            values["embedding_size"] = vector_size(given["embedding_file"], given.get("embedding_size"))
        network = name_of(own) if own else recipe.network
        values = {name: values[name] for name in recipe.settings}
        settings = Settings(reader=reader, network=network, **values)
    settings = _without_unused(settings, given)
    if not run:
        return settings

    # A run keeps its settings, whatever the defaults are now, so the flags must only agree with them.
    # The aids of a preset may be newer than the run, and share_documents is checked against the data.
    for name in config.chosen(recipe, {"aids": None} | given):
        if name in recipe.settings and name not in ("rnn_backend", "share_documents"):
            before, now = getattr(run.settings, name), getattr(settings, name)
            if before != now:
                raise run.refusal(name, f"{before}, not {now}")
    return replace(run.settings, rnn_backend=settings.rnn_backend)


def recipe_of(settings: Settings) -> "config.Recipe":
    """A reader that config.py no longer lists has the settings that it was trained with."""
    own = {name: value for name, value in asdict(settings).items() if name not in ("reader", "network")}
    return config.READERS.get(settings.reader) or config.Recipe(settings.network, own | {"learning_rate": {}})


def aids_of(settings: Settings) -> list[str]:
    return [name for name in recipe_of(settings).aids if getattr(settings, name)]


def check_testing_flags(given: Given) -> None:
    used = [*_TESTING_FLAGS.split(), *ARCHITECTURE, *["train_file", "max_train"] * ("dev_fraction" in given)]
    unused = [name for name, value in given.items() if value and name not in used]
    if ours := [name for name in unused if name not in _STANFORD_FLAGS.split()]:
        raise UserError(f"--{ours[0]} is for training, and changes nothing with --test_only; leave it out")
    if unused:
        warn(f"not used in testing, since a model holds all that it needs: --{', --'.join(unused)}")


def _check_fits(model: SavedModel, recipe: "config.Recipe", given: Given) -> None:
    """Refuse a flag that would change the architecture of a trained model."""
    for name in ARCHITECTURE:
        own = getattr(model.settings, name)
        if given.get(name, own) != own and name not in config.foreign(recipe, given):
            raise UserError(
                f"was trained with --{name} {own}, not {given[name]}; leave out the flag", model.path
            )
    if "embedding_file" in given:
        size = vector_size(given["embedding_file"], given.get("embedding_size"))
        if size != model.settings.embedding_size:
            cause = f"has its own vectors, of size {model.settings.embedding_size} and not {size}"
            raise UserError(f"{cause}; leave out --embedding_file", model.path)


def _without_unused(settings: Settings, given: Given) -> Settings:
    """Refuse a flag that another setting turns off. An aid that was not typed is turned off silently."""
    for name, is_unused, cause in (
        ("hide_names", settings.lowercase, "with --lowercase, since names are known by their capitals"),
        ("gap_guide", settings.att_func in ("avg", "last"), "with this --att_func, which has no attention"),
        ("word_dropout", not settings.dropout_rate and given.get("word_dropout"), "without a --dropout_rate"),
    ):
        if is_unused and given.get(name):
            raise UserError(f"--{name} would do nothing {cause}; leave it out")
        if is_unused:
            settings = replace(settings, **{name: getattr(Settings, name)})
    return settings


def log_recipe(settings: Settings, preset: str | None, sources: dict[str, str]) -> None:
    """Say how the run differs from its reader's paper. `sources` is what `resuming.sources` gives."""
    recipe, aids = recipe_of(settings), aids_of(settings)
    paper = recipe.as_published(preset)
    changes = [
        f"{name} {getattr(settings, name)} (the paper: {paper[name]})"
        for name in recipe.settings
        if getattr(settings, name) != paper[name] and name not in [*aids, "random_seed", "rnn_backend"]
    ]
    if recipe.glove and sources.get("pre_trained") == sources.get("embedding_file") == "":
        changes.insert(0, "no GloVe vectors (give them with --embedding_file)")
    title = recipe.title or f"reader {settings.reader}"
    if settings.network != recipe.network:
        title = f"reader {settings.network}, which takes its settings from the {title}"
    verb = "Fine-tuning" if sources.get("pre_trained") else "Training"
    log.info(f"{verb} the {title}" + ("" if changes or aids else ", with the settings of its paper"))
    if changes:
        log.info(f"Settings that differ from the paper's: {', '.join(changes)}")
    if aids:
        log.info(f"Our aids to training, which the paper does not have: {', '.join(aids)}")
    if recipe.departure and settings.network == recipe.network:
        log.info(recipe.departure)
    if recipe.slow_start and not settings.gap_guide and sources.get("pre_trained") == "":
        log.info(recipe.slow_start)
