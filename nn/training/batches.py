"""Which examples each step sees. The eager path and the native one both take them from here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chalkgrad.engine.stand_ins.reals import as_count

from .. import initialisers
from .examples import Floats, Indices

_ROWS_AT_ONCE = 2**15  # enough to hide the cost of calling NumPy, few enough to stay in the cache


class Batches(NamedTuple):
    """Some consecutive steps. Step s sees the `counts[s]` entries of `rows` from `starts[s]` on."""

    rows: Indices
    starts: Indices
    counts: Indices

    def rows_of(self, step: int) -> Indices:
        return self.rows[self.starts[step] : self.starts[step] + self.counts[step]]

    def between(self, first: int, stop: int) -> "Batches":
        return Batches(self.rows, self.starts[first:stop], self.counts[first:stop])


class Schedule(NamedTuple):
    """A whole run, made of `rounds` epochs or steps: one for each entry of the history."""

    examples: int
    batch_size: int | None  # None for the whole set
    rounds: int
    sweeps: bool  # each round is an epoch
    seed: int | None  # None to take the rows in order

    @staticmethod
    def of(
        examples: int,
        epochs: int | None,
        steps: int | None,
        batch_size: int | None,
        shuffle: bool,
        seed: object,
    ) -> "Schedule":
        """From `fit`'s arguments, which are checked."""
        if (epochs is None) == (steps is None):
            raise TypeError(
                "give fit exactly one of epochs= (sweeps of the data) and steps= (updates)"
            )
        sweeps = steps is None
        rounds = as_count(epochs if sweeps else steps, "epochs" if sweeps else "steps", least=0)
        if batch_size is not None:
            batch_size = as_count(batch_size, "batch_size")
            if sweeps and batch_size >= examples:
                batch_size = None
        rng = initialisers.generator(seed)
        stream = rng.getrandbits(64) if shuffle and batch_size else None
        return Schedule(examples, batch_size, rounds, sweeps, stream)

    @property
    def has_whole_batches(self) -> bool:
        return self.seed is None and self.largest_batch % self.examples == 0

    @property
    def largest_batch(self) -> int:
        return self.batch_size or self.examples

    @property
    def steps_per_round(self) -> int:
        return -(-self.examples // self.largest_batch) if self.sweeps else 1

    @property
    def rows_per_round(self) -> int:
        return self.examples if self.sweeps else self.largest_batch

    def batches(self, steps_before: int) -> Iterator[Batches]:
        """All the steps of the run, a few whole rounds at a time."""
        size = self.largest_batch
        at_once = max(1, _ROWS_AT_ONCE // (self.rows_per_round if self.batch_size else 1))
        counts = np.full(min(at_once, self.rounds), size)
        starts = np.arange(len(counts)) * (self.batch_size or 0)
        for done in range(0, self.rounds, at_once):
            rounds = min(at_once, self.rounds - done)
            position = (steps_before + done * self.steps_per_round) * size
            if self.batch_size and self.sweeps:
                yield self._sweeps(position, rounds)
            else:
                rows = self._draws(position, rounds * size) if self.batch_size else np.arange(size)
                yield Batches(rows, starts[:rounds], counts[:rounds])

    def _uniform(self, position: int, count: int) -> Floats:
        """Part of the seed's one long stream. Jumping to it is what lets a second fit carry on."""
        return np.random.Generator(np.random.PCG64(self.seed).advance(position)).random(count)

    def _draws(self, position: int, count: int) -> Indices:
        if self.seed is None:
            return np.arange(position, position + count) % self.examples
        return (self._uniform(position, count) * self.examples).astype(np.int64)

    def _sweeps(self, position: int, epochs: int) -> Batches:
        examples, size = self.examples, self.largest_batch
        if self.seed is None:
            rows = np.tile(np.arange(examples), epochs)
        else:
            # Sort the rows by a random key. With the row's number in the key's lowest bits there
            # are no ties, so every machine finds the same order.
            keys = self._uniform(position, epochs * self.steps_per_round * size)
            low_bits = (1 << examples.bit_length()) - 1
            tagged = (keys.reshape(epochs, -1)[:, :examples] * 2.0**63).astype(np.int64)
            rows = np.sort(tagged & ~low_bits | np.arange(examples)).ravel() & low_bits
        within = np.arange(0, examples, size)
        starts = (np.arange(epochs)[:, None] * examples + within).ravel()
        return Batches(rows, starts, np.tile(np.minimum(size, examples - within), epochs))
