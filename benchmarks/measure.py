"""Timing and memory, the same way for every benchmark."""

import time
import tracemalloc
import warnings

import numpy as np
from threadpoolctl import threadpool_limits


def seconds(*calls, repeats=5):
    """The median CPU time of each call on one thread.

    Each is called once first, so that compiled code is warm. The calls then take turns, so that
    a busy moment on the machine falls on all of them alike.
    """
    times = np.empty((repeats, len(calls)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for call in calls:
            call()
        with threadpool_limits(1):
            for turn, index in np.ndindex(times.shape):
                start = time.thread_time()
                calls[index]()
                times[turn, index] = time.thread_time() - start
    return np.median(times, axis=0).tolist()


def extra_bytes(call):
    """The peak of the memory that a call allocates through Python, NumPy and Numba."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
