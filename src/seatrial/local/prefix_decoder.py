"""Scores and writes many sequences at once, and computes what they share only once."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Event
from typing import Any

import torch
from torch.backends import mkl, mkldnn

from seatrial.local.attention import NAME, Rows, Stack, Tensor
from seatrial.local.generation import Draft
from seatrial.local.sequential_decoder import Span
from seatrial.local.tree import Tokens, Tree
from seatrial.text.sequences import shared_length

# Nodes in one pass of the model. More make larger matrix products, but more attention is masked.
PASS_ON_A_CPU = 256
PASS_ON_A_GPU = 2048
CACHE_BYTES = 2 * 1024**3  # for the rows that are written together


class SharedDecoder:
    """Runs a batch as a tree of tokens, so that a common prefix passes through the model once."""

    def __init__(self, model: Any, stop: Event) -> None:
        self._model = model
        self._stop = stop
        self._stack = Stack()
        self._kept: Tokens = []  # what the stack holds, from one batch to the next
        self.pass_size = PASS_ON_A_CPU if model.device.type == "cpu" else PASS_ON_A_GPU
        has_both = mkl.is_available() and mkldnn.is_available()
        if (model.device.type, model.dtype) == ("cpu", torch.float32) and has_both:
            for layer in model.modules():
                if type(layer) is torch.nn.Linear:
                    layer.forward = partial(_linear, weight=layer.weight, bias=layer.bias)

    @property
    def holds_every_layer(self) -> bool:
        """Whether every layer went through the stack. This is known only after a pass.

        A recurrent or convolutional layer does not, and would mix one branch into the next.
        """
        layers: int = self._model.config.get_text_config().num_hidden_layers
        return len(self._stack.layers) == layers

    def score(self, spans: Sequence[Span]) -> list[float]:
        """Return the total log-probability of each span's scored tokens."""
        tree = Tree([span.tokens[:-1] for span in spans])  # a last token is read, but not fed
        reads = [
            (node, token, index)
            for index, ((tokens, start), path) in enumerate(zip(spans, tree.paths, strict=True))
            for node, token in zip(path[start - 1 :], tokens[start:], strict=True)
        ]
        nodes, tokens, owners = self._tensor(reads).T.contiguous()
        totals = torch.zeros(len(spans), dtype=torch.float64)
        for wanted, logprobs, _ in self._walk(tree, nodes.unique()):
            here = torch.isin(nodes, wanted)
            found = logprobs[torch.searchsorted(wanted, nodes[here]), tokens[here]]
            totals.index_add_(0, owners[here].cpu(), found.cpu().double())
        return list(totals.tolist())

    def write(self, drafts: Sequence[Draft]) -> None:
        """Write the drafts to their ends, halving the batch until it fits in `CACHE_BYTES`."""
        prompts = [draft.prompt for draft in drafts]
        room = max(draft.room for draft in drafts)
        shared = shared_length(prompts)
        lengths = list(map(len, prompts))
        size = len(drafts) * (max(lengths) - shared + room) * self._stack.bytes_a_token
        if size > CACHE_BYTES and (half := len(drafts) // 2):
            self.write(drafts[:half])
            self.write(drafts[half:])
            return
        tree = Tree(prompts)
        rows = Rows(self._stack, shared, lengths, room)
        lasts = self._tensor([path[-1] for path in tree.paths])
        for wanted, logprobs, sees in self._walk(tree, lasts.unique()):
            for row, place in (lasts[:, None] == wanted).nonzero().tolist():
                rows.fill(row, sees[place].nonzero()[:, 0])
                drafts[row].extend(logprobs[place])
        self._continue(list(drafts), rows)

    def _continue(self, drafts: list[Draft], rows: Rows) -> None:
        """Add a token to every unfinished draft in each pass, until all are done."""
        while not all(draft.is_done for draft in drafts):
            for row in reversed(range(len(drafts))):
                if drafts[row].is_done:
                    rows.remove(row)
                    drafts[row] = drafts[-1]
                    drafts.pop()
            rows.advance()
            tokens = self._tensor([[draft.last] for draft in drafts])
            positions = self._tensor([[len(draft) - 1] for draft in drafts])
            logprobs = self._forward(tokens, positions, rows, 1)[:, 0]
            for draft, its_own in zip(drafts, logprobs, strict=True):
                draft.extend(its_own)

    def _walk(self, tree: Tree, wanted: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Run the tree through the model, a pass at a time.

        Each pass yields its wanted nodes and, for each, the log-probabilities of what follows it
        and the stack's slots that it sees.

        In depth-first order a node's ancestors are in its own pass, or on the path to the last
        node of the pass before. So the cache never needs more than that path.
        """
        reused = min(shared_length([self._kept, tree.first]), int(wanted[0]))
        self._kept = []  # in case this fails half-way
        tokens, depths, ends = map(self._tensor, (tree.tokens, tree.depths, tree.ends))
        held, rest = self._tensor(range(len(tree))).tensor_split([reused])
        for nodes in rest.tensor_split(math.ceil(len(rest) / self.pass_size)):
            held = torch.cat([held, nodes])
            sees = (held <= nodes[:, None]) & (nodes[:, None] < ends[held])
            self._stack.bias = torch.where(sees, 0, -torch.inf).to(self._model.dtype)
            read = torch.isin(nodes, wanted).nonzero()[:, 0]
            logprobs = self._forward(tokens[nodes][None], depths[nodes][None], self._stack, read)
            yield nodes[read], logprobs[0], sees[read]
            self._stack.keep(sees[-1].nonzero()[:, 0])
            held = held[sees[-1]]
        self._kept = tokens[held].tolist()

    def _forward(self, tokens: Tensor, positions: Tensor, attend: object, read: Tensor) -> Tensor:
        """Run the model with `attend` as its attention, and return log-probabilities.

        `read` is the places to return them for, or a count of the last places.
        """
        if self._stop.is_set():
            raise InterruptedError
        config = self._model.config
        usual = config._attn_implementation
        config._attn_implementation = NAME
        try:
            options = {"use_cache": False, "logits_to_keep": read, "attend": attend}
            logits = self._model(input_ids=tokens, position_ids=positions, **options).logits
        finally:
            config._attn_implementation = usual
        logits = logits.float()
        return torch.log_softmax(logits, -1, out=logits)

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, device=self._model.device)


def _linear(given: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Apply a linear layer through oneDNN, since torch's default, MKL, is half as fast on AMD."""
    return torch.ops.mkldnn._linear_pointwise(given, weight, bias, "none", [], "")
