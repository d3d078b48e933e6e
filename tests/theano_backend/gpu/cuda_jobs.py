"""What test_cuda.py asks of a worker whose driver is fake_cuda/driver.c."""

import ctypes

import numpy as np

from theano_backend import device_name, wait_for_device

from tests.theano_backend.gpu.jobs import small_batch, small_network


def open_device():
    return device_name()


def variable(name, library="libcuda.so.1"):
    return ctypes.c_long.in_dll(ctypes.CDLL(library), name)


def counter(name):
    return variable(name).value


def traffic(reader, **changes):
    """For a prediction and for a training step: the bytes copied, and those of the batch and the result.

    With --average_weights, the prediction uses the means, and the step is one that updates them.
    """
    network = small_network(reader, **changes)
    batch, steps = small_batch(network), []

    def predict(batch):
        with network.averaged():
            return network.predict(batch)

    for step in (predict, lambda batch: network.train(batch, 0.001)):
        step(batch)  # compiles, and a loss adds its own inputs
        size = sum(array.nbytes for array in network.values(batch))
        before = {way: counter(f"bytes_{way}") for way in ("in", "out")}
        result = np.float32(step(batch))
        copied = {way: counter(f"bytes_{way}") - count for way, count in before.items()}
        steps.append((copied, {"in": size, "out": result.nbytes}))
    return steps


def launches(document):
    """In a training step of the AoA Reader, at the benchmark's hidden size."""
    network = small_network("aoa", hidden_size=256)
    before = counter("launches")
    network.train(small_batch(network, document=document), 0.001)
    return counter("launches") - before


def launches_while_timing(hidden, length):
    """For each way to launch a layer."""
    from theano_backend.gpu.time_launches import WAYS, seconds

    counts = {}
    for way, most_weights in WAYS.items():
        before = counter("launches")
        seconds(hidden, most_weights, length, repeats=1)
        counts[way] = counter("launches") - before
    return counts


def launches_not_waited_for():
    """After a training step has returned, and then after the benchmark's wait."""
    network = small_network("aoa")
    network.train(small_batch(network), 0.001)
    queued = counter("queued")
    wait_for_device()
    return queued, counter("queued")


def comes_back_whole():
    import pygpu

    import theano

    sent = np.random.default_rng(0).random(1000)
    on_card = pygpu.asarray(temporary := sent.copy(), context=theano.gpuarray.get_context(None))
    temporary[:] = 0
    return np.array_equal(np.asarray(on_card), sent)


def frees_as_batches_grow():
    """How many blocks went back to the driver, and how many of them while a kernel was still queued."""
    network, names = small_network("aoa"), ("frees", "frees_with_work_queued")
    before = list(map(counter, names))
    for document in (100, 200, 400):
        network.train(small_batch(network, document=document), 0.001)
    return [counter(name) - count for name, count in zip(names, before, strict=True)]


def atomics_in_a_step():
    """The kernels of a training step that have an atomic instruction, and cuBLAS's switch for them."""
    before = counter("kernels_with_atomics")
    network = small_network("aoa")
    network.train(small_batch(network), 0.001)
    blas = variable("atomics_mode", "libcublas.so.12").value
    return {"kernels": counter("kernels_with_atomics") - before, "cuBLAS": blas}
