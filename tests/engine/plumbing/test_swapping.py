import itertools
import sys
import threading

import pytest

from chalkgrad.engine.plumbing.swapping import Swap


class Base:
    def inherited(self):
        return "inherited"


class Thing(Base):
    def own(self):
        return "own"


def adding(word):
    def wrap(old):
        return lambda self: f"{old(self)} {word}"

    return Swap({(Thing, "own"): wrap, (Thing, "inherited"): wrap})


def test_two_swaps_end_in_either_order():
    before, first, second = dict(vars(Thing)), adding("a"), adding("b")
    first.begin(None)
    second.begin(None)
    assert (Thing().own(), Thing().inherited()) == ("own a b", "inherited a b")
    first.end()
    assert (Thing().own(), Thing().inherited()) == ("own b", "inherited b")
    second.end()
    assert vars(Thing) == before


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_moment_leaves_nothing_swapped():
    before, swap = dict(vars(Thing)), adding("a")
    for moment in itertools.count():
        events = itertools.count()

        def interrupt(frame, event, _, moment=moment, events=events):
            if event in ("call", "c_return") and next(events) == moment:  # as a signal is
                raise KeyboardInterrupt

        with pytest.raises((KeyboardInterrupt, StopIteration)) as caught:
            sys.setprofile(interrupt)
            swap.around(Thing().own, None)
            sys.setprofile(None)
            raise StopIteration
        assert vars(Thing) == before and not swap.states
        if caught.type is StopIteration:
            break
    other = threading.Thread(target=swap.around, args=(int, None), daemon=True)
    other.start()
    other.join(10)
    assert moment > 10 and not other.is_alive()
