"""What a model file records about a reader. config.py explains each field, and has a flag for it.

A field's default stands where a reader has no such setting, and where a file is older than the field.
So a new field needs one that gives the earlier behaviour.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The weights only make sense with these, so no flag may change them once a model exists."""

    reader: str
    network: str  # its function, in readers.py or the user's own
    embedding_size: int
    embedding_range: float
    hidden_size: int
    num_layers: int
    bidir: bool
    rnn_type: str
    lowercase: bool
    max_words: int
    count_vectors: bool = False
    att_func: str = "bilinear"
    relabeling: bool = False
    cas_mode: str = "avg"
    cas_softmax: bool = False
    hops: int = 3
    in_query: bool = False


@dataclass(frozen=True, kw_only=True)
class Settings(Architecture):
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
    hide_names: float = 0.0
    share_documents: bool = False
    rnn_backend: str = "fused"  # not stored: how a model is computed is no part of it


@dataclass(frozen=True, kw_only=True)
class Traits:
    """All that the shared code asks about a reader. readers.py declares them."""

    picks_label: bool  # or else it points into the document, and each unseen word gets a vector of its own
    permutes_entities: bool  # in each training batch, so that no marker learns how often it is the answer
    sorted_batches: int | None  # how many batches of shuffled examples are sorted by length; None is all
    clips_norm: bool  # of the whole gradient; or else its layers do their own clipping
    among_choices: bool = False  # its probabilities are renormalised over the choices, in its loss too
