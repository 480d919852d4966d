"""Running jobs on the workers of a Dask cluster. A lost worker's job goes to another."""

from sdopt.bench.job import Job
from sdopt.bench.launcher import Launcher, Outcome

_SECONDS_TO_CONNECT = 10
_launchers: dict[tuple[str, int], Launcher] = {}  # on a worker: by client and thread count


class Cluster:
    """Called like a `Launcher`. `slots` is the number of solves that the workers run at once."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ImportError(
                "--scheduler needs Dask: install sdopt with its extra `dask`, here and on workers."
            ) from None
        try:
            self._client = distributed.Client(
                address, timeout=_SECONDS_TO_CONNECT, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ConnectionError(
                f"No Dask scheduler answers at {address} ({error}). Start `dask scheduler` there."
            ) from None
        self.slots: int = sum(self._client.nthreads().values())
        if self.slots == 0:
            self._client.close()
            raise ConnectionError(f"The scheduler has no workers: start `dask worker {address}`.")

    def __call__(self, job: Job) -> Outcome:
        from distributed import KilledWorker

        try:
            outcome: Outcome = self._client.submit(
                _on_worker, job, self._client.id, pure=False
            ).result()
        except KilledWorker:
            return {"status": "crash", "message": "Every worker that tried it was lost."}, {}
        return outcome

    def close(self) -> None:
        """End this run's processes on the workers, and leave the cluster as it was."""
        with self._client:
            if self._client.status == "running":
                self._client.run(_release, self._client.id, on_error="ignore")


def _on_worker(job: Job, client: str) -> Outcome:
    from distributed import get_worker

    row, machine = _launchers.setdefault((client, job.threads), Launcher(job.threads))(job)
    return row | {"worker": str(get_worker().name)}, machine


def _release(client: str) -> None:
    for key in [key for key in _launchers if key[0] == client]:
        _launchers.pop(key).close()
