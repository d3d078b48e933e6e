"""From config.py's tables and the flags to the settings of a run, and how the log describes them."""

from argparse import Namespace
from dataclasses import asdict, fields, replace

from cloze_reader import config
from cloze_reader.common.errors import UserError, warn
from cloze_reader.common.settings import Architecture, Settings
from cloze_reader.data.embeddings import vector_size
from cloze_reader.training.checkpoints import SavedModel, SavedRun

ARCHITECTURE = [field.name for field in fields(Architecture)]
OF_THE_RUN = ("learning_rate", "lr_decay", "random_seed", "gap_guide")  # fine-tuning does not inherit these

_TESTING = """test_only pre_trained dev_file test_file dev_fraction select_file ensemble format max_dev debug
    cache_dir batch_size nbest predictions_file test_predictions_file split_files members_file log_file
    threads rnn_backend precision"""
# The Stanford code needs its training flags in testing too, so its command lines have them.
_ORIGINAL = """train_file embedding_file model_file random_seed num_epoches eval_iter dropout_rate optimizer
    learning_rate grad_clipping"""


def recipe_of(settings: Settings) -> "config.Recipe":
    """A reader that the tables no longer list has the settings that it was trained with."""
    own = {name: value for name, value in asdict(settings).items() if name not in ("reader", "network")}
    return config.READERS.get(settings.reader) or config.Recipe(settings.network, own | {"learning_rate": {}})


def for_new_run(
    args: Namespace, reader: str | None = None, recipe: "config.Recipe | None" = None
) -> Settings:
    reader, recipe = reader or args.reader, recipe or config.READERS[args.reader]
    config.check_settings(reader, recipe, args.given)
    values = config.merged(recipe, args.given)
    if args.embedding_file:
        values["embedding_size"] = vector_size(args.embedding_file, args.given.get("embedding_size"))
    own = {name: values[name] for name in recipe.settings}
    return _without_idle(Settings(reader=reader, network=recipe.network, **own), args.given)


def for_fine_tuning(model: SavedModel, args: Namespace) -> Settings:
    """The model's, changed by the preset, the aids and the flags as far as its weights allow."""
    _check_fits(model, args)
    recipe, given = recipe_of(model.settings), {"optimizer": model.settings.optimizer} | args.given
    values, asked = config.merged(recipe, given), [*config.chosen(recipe, given), *OF_THE_RUN]
    changes = {name: values[name] for name in asked if name in recipe.settings and name not in ARCHITECTURE}
    return _without_idle(replace(model.settings, **changes), args.given)


def for_testing(model: SavedModel, args: Namespace) -> Settings:
    _check_fits(model, args)
    changes = {name: args.given[name] for name in args.given.keys() & {"batch_size", "rnn_backend"}}
    return replace(model.settings, **changes)


def check_testing_flags(args: Namespace) -> None:
    used = [*_TESTING.split(), *ARCHITECTURE, *(["train_file", "max_train"] if args.dev_fraction else [])]
    unused = [name for name, value in args.given.items() if value and name not in used]
    if ours := [name for name in unused if name not in _ORIGINAL.split()]:
        raise UserError(f"--{ours[0]} is for training, and changes nothing with --test_only; leave it out")
    if unused:
        warn(f"not used in testing, since a model holds all that it needs: --{', --'.join(unused)}")


def for_resuming(saved: SavedRun, model: SavedModel | None, args: Namespace) -> Settings:
    """The run's own, whatever the defaults are now. A flag or a preset that contradicts them is refused."""
    own, recipe = saved.settings, recipe_of(saved.settings)
    if args.given.get("reader", own.reader) != own.reader:
        raise saved.refusal("reader", f"{own.reader}, not {args.reader}")
    wanted = for_fine_tuning(model, args) if model else for_new_run(args, own.reader, recipe)
    # Aids that only the preset brings may be newer than the run. Sharing also depends on the data.
    for name in config.chosen(recipe, {"aids": None} | args.given):
        compared = name in recipe.settings and name not in ("rnn_backend", "share_documents")
        if compared and getattr(wanted, name) != getattr(own, name):
            raise saved.refusal(name, f"{getattr(own, name)}, not {getattr(wanted, name)}")
    return replace(own, rnn_backend=wanted.rnn_backend)


def _check_fits(model: SavedModel, args: Namespace) -> None:
    recipe, given = recipe_of(model.settings), args.given
    config.check_settings(model.settings.reader, recipe, given)
    for name in ARCHITECTURE:
        own = getattr(model.settings, name)
        if given.get(name, own) != own and name not in config.foreign(recipe, given):
            raise UserError(
                f"was trained with --{name} {own}, not {given[name]}; leave out the flag", model.path
            )
    if args.embedding_file:
        size = vector_size(args.embedding_file, given.get("embedding_size"))
        if size != model.settings.embedding_size:
            cause = f"has its own vectors, of size {model.settings.embedding_size} and not {size}"
            raise UserError(f"{cause}; leave out --embedding_file", model.path)


def _without_idle(settings: Settings, given: dict) -> Settings:
    """A setting that another makes idle is refused if it was typed, and dropped if it came as an aid."""
    for name, idle, cause in (
        ("hide_names", settings.lowercase, "in lower case, where no word looks like a name (--lowercase)"),
        ("gap_guide", settings.att_func in ("avg", "last"), "without an attention to lead (--att_func)"),
        ("word_dropout", not settings.dropout_rate and given.get("word_dropout"), "without a --dropout_rate"),
    ):
        if idle and given.get(name):
            raise UserError(f"--{name} would do nothing {cause}; leave it out")
        if idle:
            settings = replace(settings, **{name: getattr(Settings, name)})
    return settings


def describe(settings: Settings, preset: str | None, lacks_vectors: bool) -> list[str]:
    """Two lines: how the recipe stands to its paper, and every setting that this reader uses."""
    recipe = recipe_of(settings)
    own = {name: getattr(settings, name) for name in recipe.settings}
    paper = config.merged(
        recipe, {"embedding_file": "", "preset": preset if preset in config.PAPER_PRESETS else ""}
    )
    aids = [name for name in recipe.aids if own[name]]
    others = [
        name for name in own if own[name] != paper[name] and name not in [*aids, "random_seed", "rnn_backend"]
    ]
    changes = [f"Our aids: {', '.join(aids)}"] * bool(aids)
    changes += ["It lacks GloVe's vectors (--embedding_file)"] * (recipe.glove and lacks_vectors)
    if others:
        changes.append("Changed: " + ", ".join(f"{name} {paper[name]} to {own[name]}" for name in others))
    if settings.network != recipe.network:
        lines = [f"{settings.network}, with the settings of {settings.reader}", *changes]
    else:
        lines = [f"{settings.reader}, {'not ' * bool(changes)}as in its paper", *changes, recipe.departure]
    listed = ", ".join(f"{name} {value}" for name, value in own.items())
    return [f"Recipe: {'. '.join(filter(None, lines))}", f"Settings: {listed}"]
