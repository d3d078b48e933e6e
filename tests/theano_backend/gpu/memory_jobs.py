"""What test_memory.py asks of a worker whose driver is fake_cuda/driver.c."""

import gc
from contextlib import suppress
from dataclasses import replace

import numpy as np

import theano_backend  # noqa: F401

import theano

import config
from cloze_reader.data.batches import DOCUMENT_BUDGET, QUERY_BUDGET
from cloze_reader.data.vocabulary import Vocabulary
from cloze_reader.training.recipes import settings_for
from tests.networks import new_network, traits_of
from tests.theano_backend.gpu import jobs
from tests.theano_backend.gpu.cuda_jobs import variable

GIB = 2**30
# The words of each preset's data set, as the papers count them. `laptop` is for CBT.
WORDS = {"cnn": 118_497, "dailymail": 208_045, "cbt-ne": 53_063, "cbt-cn": 53_185, "pd": 248_160}
WORDS["laptop"] = WORDS["cbt-cn"]


def drop_idle_blocks():
    """The cache lets go of them all before it gives up on an array."""
    from theano_backend.gpu._launch import empty

    gc.collect()  # the last job's network
    with suppress(MemoryError):
        empty([2**48])


def empty_card(capacity):
    drop_idle_blocks()
    assert variable("bytes_held").value < 2**20, "the last job's blocks would serve the next"
    variable("capacity").value, variable("most_bytes_held").value = capacity, 0


def preset_network(reader, preset, *flags):
    args = config.get_args(["--reader", reader, "--preset", preset, *flags, "--train_file=-", "--dev_file=-"])
    settings = settings_for(args.given)
    words = list(map(str, range(min(WORDS[preset], args.max_words or WORDS[preset]))))
    labels = words[: jobs.LABELS] if traits_of(settings).picks_label else []
    return new_network(settings, Vocabulary(words, [], labels, False))


def run(network, tasks, lengths):
    """Each task on a full batch of each length, in which every fourth word is a new one."""
    for length in lengths:
        size, query = network.settings.batch_size, length * QUERY_BUDGET // DOCUMENT_BUDGET
        batch = jobs.small_batch(network, size=size, document=length, query=query)
        word_ids = np.arange(size * length // 4, dtype=np.int32)
        spellings = [*batch.spellings, *["word"] * (len(word_ids) - len(batch.word_ids))]
        batch = replace(batch, word_ids=word_ids, spellings=spellings)
        if "train" in tasks:
            network.train(batch, 0.001)
        if "predict" in tasks:
            network.predict(batch)


def rising(count):
    return np.linspace(100, DOCUMENT_BUDGET, count).astype(int)


def preset_needs(reader, preset, *flags, room=80):
    """GiB held in training and in testing, on batches that rise to the largest and then come shuffled."""
    empty_card(int(room * GIB))
    network, held = preset_network(reader, preset, *flags), []
    for tasks in ["predict"], ["train", "predict"]:
        run(network, tasks, [*rising(8), *np.random.default_rng(0).permutation(rising(5))])
        held.append(variable("most_bytes_held").value / GIB)
    return held[::-1]


def most_held(reader, preset, task, lengths, capacity=80 * GIB):
    empty_card(capacity)
    network = preset_network(reader, preset)
    run(network, [task], lengths)
    return variable("most_bytes_held").value


def allocations_by_round(lengths, rounds):
    """How often the driver is asked for memory, as the same batches come again and again."""
    empty_card(80 * GIB)
    network, counts = preset_network("aoa", "laptop"), []
    for _ in range(rounds):
        counts.append(variable("allocations").value)
        run(network, ["train"], lengths)
    return np.diff([*counts, variable("allocations").value]).tolist()


def errors_as_the_card_fills():
    """The error of each attempt at a short run, which gets one call to the driver further each time."""
    empty_card(GIB)
    network = jobs.small_network("aoa")
    batch, errors = jobs.small_batch(network), []

    def short_run():
        network.set_weights(network.get_weights(), "-")
        network.train(batch, 0.001)

    short_run()  # compiles
    drop_idle_blocks()
    while error := _error_of(short_run, "calls_left", len(errors)):
        errors.append(error)
        drop_idle_blocks()
    return errors


def errors_outside_a_step():
    import pygpu

    from theano_backend.gpu._arrays import count, each, product

    empty_card(GIB)
    x = theano.shared(np.ones((4, 4), "float32")).get_value(return_internal_type=True)
    blas = "libcublas.so.12"
    return {
        "weights": _error_of(lambda: theano.shared(np.ones(2**20)), "calls_left", 0),
        "our kernel": _error_of(lambda: count(range(3), "int8"), "calls_left", 1),
        "pygpu's kernel": _error_of(lambda: each("x = 19", x=x), "calls_left", 0),
        "cuBLAS's own memory": _error_of(lambda: product(x, x), "failure", 3, blas),
        "another fault": _error_of(lambda: pygpu.blas.gemm(1, x, x, 0, x), "failure", 13, blas),
    }


def _error_of(action, name, value, library="libcuda.so.1"):
    """The name of the error that `action` raises while a variable of the stand-ins has this value."""
    setting = variable(name, library)
    usual, setting.value = setting.value, value
    try:
        action()
    except Exception as error:
        return type(error).__name__
    finally:
        setting.value = usual
