"""What a model file records about a reader. config.py explains each field, and has a flag for it.

A new field needs a default that gives the earlier behaviour, since older files lack it. That is also its
flag's default, unless config.py has another.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The weights only make sense with these, so no flag may change them once a model exists."""

    reader: str
    network: str  # its function in readers.py
    embedding_size: int
    hidden_size: int
    num_layers: int
    bidir: bool
    rnn_type: str
    att_func: str
    cas_mode: str
    cas_softmax: bool
    relabeling: bool
    lowercase: bool
    max_words: int
    hops: int = 3
    in_query: bool = False


@dataclass(frozen=True, kw_only=True)
class Settings(Architecture):
    embedding_range: float
    dropout_rate: float
    optimizer: str
    learning_rate: float
    grad_clipping: float
    l2: float
    batch_size: int
    random_seed: int
    lr_decay: float = 1.0
    word_dropout: bool = False
    gap_guide: int = 0
    average_weights: int = 0
    count_vectors: bool = False
    hide_names: float = 0.0
    seeded_split: bool = True  # format 1 split for --dev_fraction by the seed, and let passages overlap
    rnn_backend: str = "fused"  # not stored: how a model is computed is no part of it


@dataclass(frozen=True, kw_only=True)
class Traits:
    """All that the shared code asks about a reader. readers.py declares them."""

    picks_label: bool  # or else it points into the document, and each unseen word gets a vector of its own
    permutes_entities: bool  # in each training batch, so that no marker learns how often it is the answer
    sorted_batches: int | None  # how many batches of shuffled examples are sorted by length; None is all
    clips_norm: bool  # of the whole gradient; or else its layers do their own clipping
    trains_on_choices: bool = False  # its loss reads the batch's choice_columns, which take time to find
