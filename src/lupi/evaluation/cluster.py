"""Sending joblib's work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config


@contextmanager
def on_cluster(address: str, timeout: float = 10) -> Iterator[None]:
    """Inside the block, parallel work runs on the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError(
            "A cluster needs Dask, which lupi's `dask` extra installs: pip install distributed"
        ) from error
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError as error:
            raise ValueError(f"The Dask scheduler at {address} has no workers.") from error
        with parallel_config(backend="dask", client=client):
            yield
