"""Threads, forks and signals."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from nearblock import Index

DRAW = np.random.default_rng(1)
X, Y = DRAW.uniform(0, 1e4, (2, 100_000))
STOPS = Index(DRAW.uniform(0, 1e4, (200_000, 2)))
# No block can be ruled out, so any test that waited for this would run into its time limit.
ENDLESS = {"score": "sin(distance * 1000) + exp(cos(distance))"}


def test_many_threads_get_one_threads_answers():
    index = Index(np.column_stack([X, Y])[:3000], columns={"n": range(3000)})

    def ask(nth):
        return index.nearest(x=X, y=Y, where=f"block.n % 7 != {nth % 7}").block

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_equal(list(pool.map(ask, range(16))), list(map(ask, range(16))))


def blocks_of_both_calls(_):
    joined = STOPS.join(pd.DataFrame({"x": X, "y": Y}), k=2, threads=2)
    return STOPS.nearest(x=X, y=Y, threads=2).block, joined.near_block.to_numpy()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_answers_after_its_parent_has():
    expected = blocks_of_both_calls(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_equal(pool.map_async(blocks_of_both_calls, [0]).get(60), [expected])


@pytest.mark.timeout(120, method="thread")
@pytest.mark.parametrize("rows", [7_000, 100_000])
@pytest.mark.parametrize("is_join", [False, True])
def test_another_thread_runs_meanwhile_and_can_interrupt(rows, is_join):
    table = pd.DataFrame({"x": X[:rows], "y": Y[:rows]})
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        STOPS.join(table, **ENDLESS) if is_join else STOPS.nearest(**table, **ENDLESS)
    assert any(".blocks." in str(entry.statement) for entry in caught.traceback[1:])
