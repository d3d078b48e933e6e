"""The same steps in PyTorch, on its fastest path.

Runs in its own environment. Usage: READER DEVICE THREADS"""

import sys
from collections.abc import Callable

import torch
from torch import nn
from torch.nn.functional import cross_entropy, dropout

from scripts.benchmarks.shapes import BATCH, ENTITIES, LABELS, SHAPES, Shape, serve, texts


class Reader(nn.Module):
    """Sequences are (length, batch), as nn.GRU prefers. Lengths are equal, so nothing is masked or packed."""

    def __init__(self, shape: Shape, sparse: bool, dropout_rate: float):
        super().__init__()
        self.embeddings = nn.Embedding(shape.vocabulary, shape.embedding, sparse=sparse)
        nn.init.uniform_(self.embeddings.weight, -0.05, 0.05)
        self.document = nn.GRU(shape.embedding, shape.hidden, bidirectional=True)
        self.query = nn.GRU(shape.embedding, shape.hidden, bidirectional=True)
        self.dropout_rate = dropout_rate

    def embed(self, words: torch.Tensor) -> torch.Tensor:
        return dropout(self.embeddings(words), self.dropout_rate, self.training)


class Stanford(Reader):
    def __init__(self, shape: Shape):
        super().__init__(shape, sparse=True, dropout_rate=0.2)
        self.bilinear = nn.Linear(2 * shape.hidden, 2 * shape.hidden, bias=False)
        self.output = nn.Linear(2 * shape.hidden, LABELS)

    def forward(self, document: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
        states = self.document(self.embed(document))[0].transpose(0, 1)  # (batch, |D|, 2h)
        question = self.bilinear(torch.cat(tuple(self.query(self.embed(query))[1]), dim=1))
        attention = torch.bmm(question[:, None], states.transpose(1, 2)).softmax(2)
        scores = self.output(torch.bmm(attention, states)[:, 0])[:, :ENTITIES]
        if self.training:
            return cross_entropy(scores, torch.zeros_like(document[0]))
        return scores.softmax(1)


class AoA(Reader):
    def __init__(self, shape: Shape):
        super().__init__(shape, sparse=False, dropout_rate=0.1)

    def forward(self, document: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
        states = self.document(self.embed(document))[0].transpose(0, 1)
        matching = torch.bmm(states, self.query(self.embed(query))[0].permute(1, 2, 0))
        attention = torch.bmm(matching.softmax(1), matching.softmax(2).mean(1)[:, :, None])[:, :, 0].T
        if self.training:
            return -(attention * (document == document[0])).sum(0).log().mean()
        return (attention * (document == document[:10, None])).sum(1)  # for ten candidates


def steps(reader: str, device: str) -> dict[str, Callable[[int], object]]:
    shape = SHAPES[reader]
    documents, queries = (torch.from_numpy(words).split(BATCH) for words in texts(shape))
    model = (Stanford if reader == "stanford" else AoA)(shape).to(device)
    if reader == "stanford":
        optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    else:
        embeddings, *others = model.parameters()
        groups = [{"params": [embeddings], "weight_decay": 1e-4}, {"params": others}]
        optimiser = torch.optim.Adam(groups, lr=0.001, fused=True)

    def forward(n: int, training: bool) -> torch.Tensor:
        return model.train(training)(*(words[n].T.contiguous().to(device) for words in (documents, queries)))

    def train(n: int) -> float:
        optimiser.zero_grad()
        loss = forward(n, training=True)
        loss.backward()
        if reader == "aoa":
            nn.utils.clip_grad_norm_(model.parameters(), 5, foreach=True)
        optimiser.step()
        return loss.item()  # waits for the device

    @torch.inference_mode()
    def predict(n: int) -> torch.Tensor:
        return forward(n, training=False).cpu()

    return {"train": train, "predict": predict}


if __name__ == "__main__":
    torch.set_flush_denormal(True)  # before any thread starts, so that all inherit it
    torch.set_num_threads(int(sys.argv[3]))
    serve(steps(sys.argv[1], sys.argv[2]))
