"""Token sequences, merged wherever they start alike."""

from collections.abc import Sequence

from seatrial.text.sequences import shared_length

Tokens = list[int]


class Tree:
    """A prefix tree of token sequences, with a node for each token.

    Nodes are numbered depth first, so `a` is an ancestor of `b` when `a <= b < ends[a]`.
    """

    def __init__(self, sequences: Sequence[Tokens]) -> None:
        self.tokens: Tokens = []
        self.depths: list[int] = []
        self.ends: list[int] = []
        self.paths: list[list[int]] = [[] for _ in sequences]  # each sequence's nodes
        self.first = min(sequences)
        previous: Tokens = []
        path: list[int] = []
        for index in sorted(range(len(sequences)), key=sequences.__getitem__):
            sequence = sequences[index]
            size = len(self.tokens)
            shared = shared_length([previous, sequence])
            self._close(path[shared:])
            self.tokens += sequence[shared:]
            self.depths += range(shared, len(sequence))
            self.ends += [0] * (len(sequence) - shared)
            path = self.paths[index] = [*path[:shared], *range(size, len(self.tokens))]
            previous = sequence
        self._close(path)

    def __len__(self) -> int:
        return len(self.tokens)

    def _close(self, nodes: list[int]) -> None:
        """Record that these nodes will get no more descendants."""
        for node in nodes:
            self.ends[node] = len(self.tokens)
