"""What the two suites on training share."""

import random
import subprocess
import sys

import numpy as np

from chalkgrad.nn.training.batches import Schedule


def rows_of(examples, batch_size, steps):
    """The batches that `fit` draws from seed 0."""
    if not batch_size:
        return np.tile(np.arange(examples), (min(steps, 1000), 1))
    schedule = Schedule(examples, batch_size, steps, False, random.Random(0).getrandbits(64))
    return np.concatenate([part.rows for part in schedule.batches(0)]).reshape(steps, -1)


def python(program, *arguments):
    """What a program prints, in a new process."""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
