"""Runs a language model for pretrained.py, in a Python that has PyTorch, Transformers and nothing of ours.

The arguments are the model and the cache of scores. A request is a line [context, texts, ends]. The reply
lists each text's log-probability after the context. With `ends`, that includes the probability that the
text's last word ends there. A reply that is a string is an error message.
"""

import copy
import hashlib
import json
import os
import signal
import sqlite3
import sys
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

CHUNK = 10  # texts in a batch; each needs its own copy of a layer's keys and values


class Scorer:
    def __init__(self, name: str):
        os.environ["USE_HUB_KERNELS"] = "0"
        import torch
        import transformers

        torch.set_grad_enabled(False)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # Run no code from the model's repository: no custom class, pickle or attention kernel.
        safe = {"trust_remote_code": False, "weights_only": True, "attn_implementation": "eager"}
        self.model, loading = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **safe
        )
        with suppress(ValueError):  # quicker, where the architecture has it
            self.model.set_attn_implementation("sdpa")
        self.tokeniser = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        # Transformers also loads a model such as BERT, which can see the word that it must predict.
        one, other = self.model(torch.tensor([[1, 2], [1, 3]])).logits[:, 0]
        if loading["missing_keys"] or not torch.allclose(one, other, atol=1e-3):
            raise ValueError("it is not a whole left-to-right model")
        if not self.tokeniser("a", add_special_tokens=False).input_ids:
            raise ValueError("it has no tokeniser")
        self.vocabulary_size = size = len(self.model.get_input_embeddings().weight)
        # A few rows to spare are usual, and so are special tokens that a model never reads.
        if self.tokeniser.vocab_size > size or len(self.tokeniser) < 0.8 * size:
            raise ValueError(f"its tokeniser has {len(self.tokeniser):,} tokens, but its vocabulary {size:,}")
        self.window = getattr(self.model.config.get_text_config(), "max_position_embeddings", 2048)
        self.identity = hashlib.sha256(Path(__file__).read_bytes() + repr(self.model.config).encode())
        for weights in self.model.parameters():
            self.identity.update(weights.contiguous().numpy().data)
        for layer in self.model.modules():
            if type(layer) is transformers.activations.NewGELUActivation:  # the same function, in one pass
                layer.forward = partial(torch.nn.functional.gelu, approximate="tanh")

    def move_to(self, device: str) -> None:
        import torch

        self.model.to(device)
        if self.model.device.type == "cpu" and torch.backends.mkldnn.is_available():
            multiply_with_onednn(self.model)
        # A card that this PyTorch has no code for fails only when it is used.
        self.score([1, 2], [[3]], ends=False)

    def split(self, context: str, texts: list[str]) -> tuple[list[int], list[list[int]]]:
        """The tokens that all share, and each text's own. A word may change the token before it."""
        ids = self.tokeniser([context, *texts], add_special_tokens=False, split_special_tokens=True).input_ids
        shared: Any = os.path.commonprefix(ids)
        endings = [own[len(shared) :][: self.window // 2] for own in ids[1:]]
        start = [] if self.tokeniser.bos_token_id is None else [self.tokeniser.bos_token_id]
        room = self.window - len(start) - max(map(len, endings))
        # Where a text opens with its gap, the first word still needs a token before it.
        return start + shared[-room:] or [self.tokeniser.eos_token_id], endings

    @cached_property
    def word_breaks(self) -> list[int]:
        """The tokens that cannot continue a word. Chinese has no spaces, so its tokens all count."""
        # Each is decoded after a letter, since some tokenisers drop the space at the start of a text.
        letter = self.tokeniser("a", add_special_tokens=False).input_ids
        ids = range(min(len(self.tokeniser), self.vocabulary_size))
        texts = self.tokeniser.batch_decode([[*letter, token] for token in ids])
        firsts = (text.lstrip()[1:2] for text in texts)
        return [token for token, first in enumerate(firsts) if not first.isalnum() or first >= "\u3000"]

    def score(self, shared: list[int], endings: list[list[int]], ends: bool) -> list[float]:
        import torch

        tensor = partial(torch.tensor, device=self.model.device)
        # The last shared token is read with each ending, whose first token it predicts.
        past = None
        if len(shared) > 1:
            past = self.model.base_model(tensor([shared[:-1]]), use_cache=True).cache
        scores = []
        for start in range(0, len(endings), CHUNK):
            rows = [tensor(shared[-1:] + ending) for ending in endings[start : start + CHUNK]]
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)  # no token sees the padding
            logits = self.model(ids if ends else ids[:, :-1], cache=past and repeated(past, len(rows))).logits
            for row, predicted in zip(rows, logits, strict=True):
                loss = torch.nn.functional.cross_entropy(predicted[: len(row) - 1], row[1:], reduction="sum")
                if ends:  # otherwise Dan would get the probability of Danika too
                    loss -= predicted[len(row) - 1].log_softmax(-1)[self.word_breaks].logsumexp(-1)
                scores.append(-loss.item())
        return scores


def multiply_with_onednn(model: Any) -> None:
    """PyTorch's default library, MKL, runs at half the speed on AMD's processors with AVX-512."""
    import torch
    import transformers

    for layer in model.modules():
        if type(layer) in (torch.nn.Linear, transformers.Conv1D):
            weights = layer.weight if type(layer) is torch.nn.Linear else layer.weight.T
            packed = torch.ops.mkldnn._reorder_linear_weight(weights.contiguous())
            layer.forward = lambda x, weights=packed, bias=layer.bias: torch.ops.mkldnn._linear_pointwise(
                x, weights, bias, "none", [], ""
            )


def repeated(past: Any, rows: int) -> Any:
    """A cache that gives each row of one batch the same context."""
    import torch
    import transformers

    def join(layer: Any, keys: Any, values: Any, *_: Any, **__: Any) -> tuple:
        pairs = (layer.keys, keys), (layer.values, values)
        return tuple(torch.cat([old.expand(rows, -1, -1, -1), new], dim=-2) for old, new in pairs)

    past = copy.deepcopy(past)
    for layer in past.layers:
        if type(layer) is transformers.DynamicLayer:  # quicker, since the copies are not kept
            layer.update = partial(join, layer)
        else:
            layer.reorder_cache(torch.zeros(rows, dtype=torch.long))
    return past


def cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def serve(name: str, kept_file: str) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr

    def reply(value: object) -> None:
        print(json.dumps(value), file=replies, flush=True)

    try:
        scorer = Scorer(name)
    except ModuleNotFoundError as error:
        return reply(f"{sys.executable} lacks {error.name}; run scripts/setup.sh --lm")
    except Exception as error:  # each library has kinds of its own
        return reply(f"cannot be loaded ({cause(error)}); give a causal model, such as openai-community/gpt2")
    device = os.environ.get("CLOZE_READER_LM_DEVICE") or "cpu"
    try:
        scorer.move_to(device)
    except Exception as error:
        return reply(f"cannot run on {device} ({cause(error)}); check CLOZE_READER_LM_DEVICE")

    try:
        kept = sqlite3.connect(kept_file, timeout=600, isolation_level=None)
        kept.execute("CREATE TABLE IF NOT EXISTS scores (question BLOB PRIMARY KEY, scores TEXT)")
        reply([])
        for line in sys.stdin:
            context, texts, ends = json.loads(line)
            distinct = sorted(set(texts))  # so that the cache does not depend on the candidates' order
            (shared, endings), key = scorer.split(context, distinct), scorer.identity.copy()
            if max(chain(shared, *endings)) >= scorer.vocabulary_size:
                reply("its tokeniser gives a token that its vocabulary lacks; use the model's own tokeniser")
                continue
            key.update(repr([shared, endings, ends]).encode())
            found = kept.execute("SELECT scores FROM scores WHERE question = ?", [key.digest()]).fetchone()
            scores = json.loads(found[0]) if found else scorer.score(shared, endings, ends)
            if not found:
                kept.execute("REPLACE INTO scores VALUES (?, ?)", [key.digest(), json.dumps(scores)])
            reply([scores[distinct.index(text)] for text in texts])
    except sqlite3.Error as error:
        reply(f"its scores cannot be kept ({error}); free some space, or delete {kept_file}")


if __name__ == "__main__":
    for number in signal.SIGINT, signal.SIGPIPE:  # the command reports Ctrl-C
        signal.signal(number, signal.SIG_DFL)
    serve(*sys.argv[1:])
