"""Attention over keys and values that several sequences share.

The model computes everything else. Through transformers' attention interface, each of its layers
hands its queries, keys and values to one of these classes, which keep the cache themselves.
"""

from typing import Any

import torch
from transformers import AttentionInterface

NAME = "seatrial"

Tensor = Any


def _attend(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, mask: object, *_: object, **given: Any
) -> tuple[Tensor, None]:
    """Pass a layer's attention on to the `Stack` or `Rows` that the call gave as `attend`."""
    scale = given.get("scaling") or query.shape[-1] ** -0.5
    if given.get("softcap") or given.get("s_aux") is not None:
        raise NotImplementedError
    return given["attend"](layer, query, key, value, scale).transpose(1, 2), None


AttentionInterface.register(NAME, _attend)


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
