"""Scores and writes many sequences at once, and computes what they share only once.

Through transformers' attention interface, each of the model's layers hands its queries, keys and
values to a `Stack` or to `Rows`, which keep the cache themselves. The model computes the rest.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Event
from typing import Any

import torch
from torch.backends import mkl, mkldnn
from transformers import AttentionInterface

from seatrial.local.generation import Draft, raise_if_stopped
from seatrial.local.prompts import Span, Tokens, Tree
from seatrial.text.sequences import shared_length

Tensor = Any

# Nodes in one pass of the model. More make larger matrix products, but more attention is masked.
PASS_ON_A_CPU = 256
PASS_ON_A_GPU = 2048
CACHE_BYTES = 2 * 1024**3  # for the rows that are written together
ATTENTION = "seatrial"  # the name under which transformers finds `_attend`


def _attend(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, mask: object, *_: object, **given: Any
) -> tuple[Tensor, None]:
    """Pass a layer's attention on to the `Stack` or `Rows` that the call gave as `attend`."""
    scale = given.get("scaling") or query.shape[-1] ** -0.5
    if given.get("softcap") or given.get("s_aux") is not None:
        raise NotImplementedError
    return given["attend"](layer, query, key, value, scale).transpose(1, 2), None


AttentionInterface.register(ATTENTION, _attend)


class Stack:
    """A cache of the path from a tree's root to the nodes in hand, followed by those nodes."""

    def __init__(self) -> None:
        self.layers: dict[Any, list[Tensor]] = {}  # keys and values: heads x slots x width
        self.bias: Tensor = None  # nodes in hand x slots; minus infinity where one may not look

    def __call__(
        self, layer: Any, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        """Cache the keys and values of the nodes in hand, and attend as `bias` allows."""
        count, used = self.bias.shape
        held = self.layers.setdefault(layer, [key[0, :, :0], value[0, :, :0]])
        for side, new in enumerate((key[0], value[0])):
            if held[side].shape[1] < used:
                room = new.new_empty(len(new), count + used // 2, new.shape[-1])
                held[side] = torch.cat([held[side][:, : used - count], room], 1)
            held[side][:, used - count : used] = new
        grouped = query[0].unflatten(0, (key.shape[1], -1))  # the heads that share a key
        keys, values = (each[:, None, :used].expand(-1, grouped.shape[1], -1, -1) for each in held)
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(grouped, keys, values, self.bias, scale=scale).flatten(0, 1)[None]

    def keep(self, slots: Tensor) -> None:
        """Keep only these slots and close the gaps, which drops the branches that are done."""
        first = int((slots == torch.arange(len(slots), device=slots.device)).sum())
        if first == len(slots):
            return
        for held in self.layers.values():
            for each in held:
                each[:, first : len(slots)] = each[:, slots[first:]]

    @property
    def bytes_a_token(self) -> int:
        return sum(each[:, :1].nbytes for held in self.layers.values() for each in held)


class Rows:
    """A cache for replies that grow a token at a time.

    The start that their prompts share is held once, in the stack.
    """

    def __init__(self, stack: Stack, shared: int, lengths: list[int], room: int) -> None:
        self._stack = stack
        self._shared = shared
        self._room = room
        self._own: dict[Any, list[Tensor]] = {}  # keys and values: rows x heads x slots x width
        self._count = len(lengths)
        self._used = max(lengths) - shared
        self._starts = [max(lengths) - length for length in lengths]  # so that all end together
        self._bias: Tensor = None

    def fill(self, row: int, slots: Tensor) -> None:
        """Copy the rest of a prompt from these slots of the stack."""
        start = self._starts[row]
        width = self._used + self._room
        for layer, held in self._stack.layers.items():
            if layer not in self._own:
                self._own[layer] = [
                    each.new_empty(self._count, len(each), width, each.shape[-1]) for each in held
                ]
            for own, each in zip(self._own[layer], held, strict=True):
                own[row, :, :start] = 0
                own[row, :, start : self._used] = each[:, slots[self._shared :]]
        if self._bias is None:
            self._bias = each.new_zeros(self._count, 1, 1, width)
        self._bias[row, ..., :start] = -torch.inf

    def remove(self, row: int) -> None:
        """Drop a row by moving the last one into its place."""
        self._count -= 1
        self._bias[row] = self._bias[self._count]
        for own in self._own.values():
            for each in own:
                each[row, :, : self._used] = each[self._count, :, : self._used]

    def advance(self) -> None:
        """Open a slot in every row for the next token."""
        self._used += 1

    def __call__(
        self, layer: Any, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        """Cache each row's new token, and attend to the shared start and the row's own slots."""
        keys, values = (each[: self._count, :, : self._used] for each in self._own[layer])
        keys[:, :, -1:] = key
        values[:, :, -1:] = value
        shared_keys, shared_values = (each[:, : self._shared] for each in self._stack.layers[layer])
        grouped = (query[:, :, 0] * scale).unflatten(1, (key.shape[1], -1))
        to_shared = torch.einsum("rhgw,hsw->rhgs", grouped, shared_keys)
        to_own = grouped @ keys.mT + self._bias[: self._count, ..., : self._used]
        weights = torch.cat([to_shared, to_own], -1).softmax(-1, torch.float32).to(query.dtype)
        mixed = torch.einsum("rhgs,hsw->rhgw", weights[..., : self._shared], shared_values)
        return (mixed + weights[..., self._shared :] @ values).flatten(1, 2)[:, :, None]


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
        raise_if_stopped(self._stop)
        config = self._model.config
        usual = config._attn_implementation
        config._attn_implementation = ATTENTION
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
