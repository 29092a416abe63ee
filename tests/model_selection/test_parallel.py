"""The same numbers on any back end, even when a worker dies."""

import os
import socket
import warnings
from functools import partial

import pandas as pd
import pytest
from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_info, threadpool_limits

from lupi import compare
from lupi.model_selection.cluster import on_cluster
from lupi.model_selection.parallel import run_tasks
from tests.assessment.helpers import Witness, margin_problem

distributed = pytest.importorskip("distributed")


def scores(**options):
    X, y, hidden = margin_problem()
    methods = ["auto", "rpr"]
    return compare(X, y, hidden=hidden, methods=methods, cv=4, **options).scores


@pytest.fixture(scope="module")
def one_job():
    return scores(n_jobs=1, scoring=Witness())


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        yield local


def workers_seen(folder):
    return {int(path.name) for path in folder.iterdir() if path.name.isdigit()} - {os.getpid()}


def test_two_jobs_give_the_same_numbers_even_if_one_is_killed(one_job, tmp_path):
    found = scores(n_jobs=2, scoring=Witness(tmp_path))
    pd.testing.assert_frame_equal(found, one_job, check_exact=True)
    assert workers_seen(tmp_path)

    found = scores(n_jobs=2, scoring=Witness(tmp_path, kill=True))
    get_reusable_executor().shutdown()
    pd.testing.assert_frame_equal(found, one_job, check_exact=True)
    assert (tmp_path / "killed").exists()


def test_dask_gives_the_same_numbers(one_job, cluster, tmp_path):
    with distributed.Client(cluster), parallel_config(backend="dask"):
        found = scores(scoring=Witness(tmp_path))
    pd.testing.assert_frame_equal(found, one_job, check_exact=True)
    assert len(workers_seen(tmp_path)) == 2


def test_killing_a_dask_worker_loses_nothing(one_job, cluster, tmp_path):
    with on_cluster(cluster.scheduler_address):
        found = scores(n_jobs=-1, scoring=Witness(tmp_path, kill=True))
    pd.testing.assert_frame_equal(found, one_job, check_exact=True)
    assert (tmp_path / "killed").exists()


def test_a_task_that_kills_every_dask_worker_ends_the_run(cluster, monkeypatch):
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    with (
        pytest.raises(ChildProcessError, match="keep dying"),
        on_cluster(cluster.scheduler_address),
    ):
        run_tasks([partial(os._exit, 1)], -1, False)


def test_threads_give_the_same_numbers_and_leave_the_users_settings_alone(one_job):
    with threadpool_limits(2), parallel_config(backend="threading"):
        before = list(warnings.filters), threadpool_info()
        pd.testing.assert_frame_equal(scores(n_jobs=4), one_job)
        assert (warnings.filters, threadpool_info()) == before


def test_the_multiprocessing_back_end_works():
    with parallel_config(backend="multiprocessing"):
        assert run_tasks([partial(pow, n, 2) for n in range(5)], 2, False) == [0, 1, 4, 9, 16]


def test_a_fresh_workers_first_task_has_one_thread_for_lightgbm():
    def threads():
        import lightgbm  # noqa: F401

        return {pool["num_threads"] for pool in threadpool_info()}

    with parallel_config(backend="loky", inner_max_num_threads=2):
        assert run_tasks([threads] * 2, 2, False) == [{1}, {1}]
    get_reusable_executor().shutdown()


def test_an_error_on_a_dask_worker_reaches_the_caller(cluster):
    with on_cluster(cluster.scheduler_address):
        with pytest.raises(ZeroDivisionError):
            run_tasks([partial(divmod, 1, n) for n in range(9)], -1, False)
        assert run_tasks([partial(pow, 3, 2)], -1, False) == [9]


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ValueError, match=address), on_cluster(address, timeout=0.2):
            pass


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), (None, False)])
def test_the_progress_bar_goes_to_standard_error(progress, shown, capsys):
    assert run_tasks([lambda: 1, lambda: 2], 1, progress) == [1, 2]
    printed = capsys.readouterr()
    assert (printed.out, "2/2" in printed.err) == ("", shown)


def test_a_terminal_gets_the_bar_on_long_runs_only(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    run_tasks([lambda: 1], 1, None)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("lupi.progress._SECONDS_BEFORE_BAR", 0)
    run_tasks([lambda: 1], 1, None)
    assert "Fitting" in capsys.readouterr().err
