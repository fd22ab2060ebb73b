"""Starts pools that size themselves by the processors in sight."""

import multiprocessing
import os

print("processors", os.cpu_count(), len(os.sched_getaffinity(0)))
with multiprocessing.Pool() as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
