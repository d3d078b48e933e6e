"""The same steps in PyTorch, on its fastest path.

Runs in its own environment. Usage: READER DEVICE THREADS, and for real questions, the BATCHES_FILE of ours.py
"""

import sys
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout

from scripts.benchmarks.shapes import (
    BATCHES,
    ENTITIES,
    LABELS,
    QUESTIONS,
    SAMPLED_BATCHES,
    SHAPES,
    Shape,
    serve,
    texts,
)


class Reader(nn.Module):
    """Sequences are (length, batch), as nn.GRU prefers. Nothing is masked or packed, which would be slower.

    With `copies`, the documents are distinct, and `copies` gives each query's document.
    """

    def __init__(self, shape: Shape, sparse: bool):
        super().__init__()
        self.embeddings = nn.Embedding(shape.vocabulary, shape.embedding, sparse=sparse)
        nn.init.uniform_(self.embeddings.weight, -0.05, 0.05)
        self.document = nn.GRU(shape.embedding, shape.hidden, bidirectional=True)
        self.query = nn.GRU(shape.embedding, shape.hidden, bidirectional=True)

    def embed(self, rate: float, *texts: Tensor, whole_words: bool = False) -> list[Tensor]:
        """The texts' vectors, under dropout. Whole words are dropped by one mask for the batch."""
        if whole_words and self.training:
            kept = dropout(torch.ones_like(self.embeddings.weight[:, :1]), rate)
            return [self.embeddings(words) * kept[words] for words in texts]
        return [dropout(self.embeddings(words), rate, self.training) for words in texts]

    def encode(self, vectors: Tensor, copies: Tensor | None) -> Tensor:
        states = self.document(vectors)[0].transpose(0, 1)  # (batch, |D|, 2h)
        return states if copies is None else states.index_select(0, copies)


class Stanford(Reader):
    def __init__(self, shape: Shape):
        super().__init__(shape, sparse=True)
        self.bilinear = nn.Linear(2 * shape.hidden, 2 * shape.hidden, bias=False)
        self.output = nn.Linear(2 * shape.hidden, LABELS)

    def forward(self, document: Tensor, query: Tensor, copies: Tensor | None = None) -> Tensor:
        # With our aids there is no dropout. PyTorch skips the aids' guide loss and Adam, in its favour.
        vectors = self.embed(0.2 if copies is None else 0.0, document, query)
        states = self.encode(vectors[0], copies)
        question = self.bilinear(torch.cat(tuple(self.query(vectors[1])[1]), dim=1))
        attention = torch.bmm(question[:, None], states.transpose(1, 2)).softmax(2)
        scores = self.output(torch.bmm(attention, states)[:, 0])[:, :ENTITIES]
        if self.training:
            return cross_entropy(scores, torch.zeros_like(query[0]))
        return scores.softmax(1)


class AoA(Reader):
    def __init__(self, shape: Shape):
        super().__init__(shape, sparse=False)

    def forward(self, document: Tensor, query: Tensor, copies: Tensor | None = None) -> Tensor:
        # Our aids share documents, and drop whole words.
        document_vectors, query_vectors = self.embed(0.1, document, query, whole_words=copies is not None)
        states = self.encode(document_vectors, copies)
        document = document if copies is None else document[:, copies]
        matching = torch.bmm(states, self.query(query_vectors)[0].permute(1, 2, 0))
        attention = torch.bmm(matching.softmax(1), matching.softmax(2).mean(1)[:, :, None])[:, :, 0].T
        if self.training:
            return -(attention * (document == document[0])).sum(0).log().mean()
        return (attention * (document == document[:10, None])).sum(1)  # for ten candidates


def build(reader: str, shape: Shape, device: str) -> tuple[Reader, Callable[..., float]]:
    """The model, and a function that trains it on one batch."""
    model = (Stanford if reader == "stanford" else AoA)(shape).to(device)
    if reader == "stanford":
        optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    else:
        embeddings, *others = model.parameters()
        groups = [{"params": [embeddings], "weight_decay": 1e-4}, {"params": others}]
        optimiser = torch.optim.Adam(groups, lr=0.001, fused=True)

    def train(*batch: np.ndarray) -> float:
        optimiser.zero_grad()
        loss = model.train()(*tensors(batch, device))
        loss.backward()
        if reader == "aoa":
            nn.utils.clip_grad_norm_(model.parameters(), 5, foreach=True)
        optimiser.step()
        return loss.item()

    return model, train


def tensors(arrays: Iterable[np.ndarray], device: str) -> list[Tensor]:
    return [torch.from_numpy(np.ascontiguousarray(array.T, np.int64)).to(device) for array in arrays]


def steps(reader: str, device: str) -> dict[str, Callable[[int], object]]:
    (documents, queries), (model, train) = texts(SHAPES[reader]), build(reader, SHAPES[reader], device)

    def batch(n: int, question: int = 0) -> tuple[np.ndarray, np.ndarray]:
        return documents[n % BATCHES], queries[n % BATCHES, :, question]

    @torch.inference_mode()
    def predict(n: int, question: int = 0) -> Tensor:
        return model.eval()(*tensors(batch(n, question), device)).cpu()

    def predict_several(n: int) -> list[Tensor]:
        return [predict(n, question) for question in range(QUESTIONS)]

    return {"train": lambda n: train(*batch(n)), "predict": predict, "predict_several": predict_several}


def serve_epoch(reader: str, device: str, batches_file: str, wait: Callable[[], None]) -> None:
    arrays = dict(np.load(batches_file))
    _, train = build(reader, Shape(*arrays["shape"].tolist()), device)

    def step(n: int) -> float:
        names = (f"{name} {n % SAMPLED_BATCHES}" for name in ("documents", "queries", "copies"))
        return train(*(arrays[name] for name in names if name in arrays))

    serve({"epoch": step}, wait, float(arrays["stands_for"]))


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # before any thread starts, so that all inherit it
    torch.set_num_threads(int(sys.argv[3]))
    torch.backends.cudnn.allow_tf32 = False  # by default its GRU keeps 10 bits of each factor, on newer cards
    reader, device, _, *batches_file = sys.argv[1:]
    wait = torch.get_device_module(device).synchronize
    if batches_file:
        serve_epoch(reader, device, batches_file[0], wait)
    else:
        serve(steps(reader, device), wait)
