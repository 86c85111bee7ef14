"""What the command's parts share: how they speak, and their exit statuses."""

import argparse
import os
import sys
from typing import NoReturn, TextIO

FOUND_WRONG, MISTAKE = 1, 2


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def say(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # as after `| head`; Python would fail again on flushing at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(sentence: str) -> None:
    say(f"chalkgrad: {sentence}", sys.stderr)
