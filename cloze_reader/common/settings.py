"""What a model file records about a reader. config.py explains each field, and has a flag for it.

A field's default is used if a reader has no such setting, or if a model file is older than the field.
So the default of a new field must give the behaviour from before that field existed.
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
    rnn_backend: str = "fused"  # not stored, since a model runs on either backend


@dataclass(frozen=True, kw_only=True)
class Traits:
    """All that the shared code asks about a reader. readers.py declares them."""

    picks_label: bool  # if False, it points into the document, and each unseen word gets its own vector
    permutes_entities: bool  # shuffle the markers in each training batch, so that none is a likelier answer
    sorted_batches: int | None  # sort this many batches' examples by length at a time; None sorts all
    clips_norm: bool  # clip the whole gradient's norm; if False, the layers do their own clipping
    among_choices: bool = False  # its probabilities are renormalised over the choices, in its loss too
