from threading import Event, Thread

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sre.core.blas_threads import load_blas
from sre.core.errors import SreError
from sre.core.parallel import blocks, parallel_map, workers
from sre.core.progress import reporter


@pytest.mark.parametrize("jobs", [1, 3])
def test_results_keep_their_order_and_nested_maps_finish(jobs):
    with workers(jobs):
        sums = list(parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(20)))
    assert sums == [sum(range(n)) for n in range(20)]


def test_tasks_do_not_run_far_ahead_of_the_reader():
    started = []
    with workers(2):
        results = parallel_map(started.append, range(100))
        next(results)
        assert len(started) <= 5


def test_an_error_reaches_the_caller_and_stops_the_map():
    started = []

    def fail(number):
        started.append(number)
        raise SreError(f"task {number}")

    with pytest.raises(SreError, match="task 0"), workers(2):
        list(parallel_map(fail, range(100)))
    assert len(started) <= 5


def threads(_=None):
    return {it["num_threads"] for it in threadpool_info() if it["user_api"] == "blas"}


def test_blas_is_held_until_the_last_of_several_callers_leaves():
    entered, released = Event(), Event()

    def second_caller():
        with workers(1):
            entered.set()
            released.wait()

    load_blas()
    with threadpool_limits(2):
        before = threads()
        with workers(1):
            (thread := Thread(target=second_caller)).start()
            entered.wait()
        during = threads()
        released.set()
        thread.join()
        assert during == {1} and threads() == before


def test_blas_has_one_thread_inside_and_its_own_number_afterwards():
    load_blas()
    with threadpool_limits(2):
        before = threads()
        with workers(2):
            assert list(parallel_map(threads, range(2))) == [{1}, {1}]
        assert threads() == before


def test_only_titled_maps_report_progress():
    seen = []
    token = reporter.set(lambda items, title, total: seen.append((title, total)) or items)
    list(parallel_map(abs, range(3), "Counting")), list(parallel_map(abs, range(4)))
    reporter.reset(token)
    assert seen == [("Counting", 3)]


def test_blocks_and_jobs():
    assert blocks(5, 2) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    with pytest.raises(SreError, match="1 or more"), workers(0):
        pass
