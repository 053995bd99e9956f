"""Pieces kept by the workers of a Dask cluster.

The fit itself runs on a worker too, so that not even a sample reaches the client. Every task is a pure
function of the table, so the scheduler can redo whatever a stopped worker held, the fit included.
"""

import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar
from uuid import uuid4

from fitline.engines.parted import Arrays, Piece, Store
from fitline.errors import FitlineError, missing_extra
from fitline.progress import progress

T = TypeVar("T")

_SECONDS_TO_CONNECT = 5
_DOUBLES_IN_FLIGHT = 2**24

_driver: ContextVar[Any] = ContextVar("driver", default=None)  # the client of a fit that runs on a worker


def current_client() -> Any:
    """The user's `distributed` client, or None."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("dask", "Fitting on a cluster") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise FitlineError(
            f"No Dask scheduler answers at {address}. Check that it is running and that the address has the "
            "form tcp://HOST:PORT, or leave out --scheduler (scheduler=) to fit on this machine."
        ) from None
    try:
        client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
    except TimeoutError:
        client.close()
        raise FitlineError(f"The scheduler at {address} has no workers. Start some, and fit again.") from None
    return client


class Cluster(Store):
    """On the scheduler at `address`, or else on the user's client."""

    remote = True

    def __init__(self, address: str | None) -> None:
        self._client = current_client() if address is None else _connect(address)
        self._own = address is not None
        self._futures: list[Any] = []
        self._keys: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        return {"_client": None, "_own": False, "_futures": [], "_keys": self._keys}

    def fill(self, read: Callable[[Any], tuple[Any, T]], parts: Iterable[Any]) -> Generator[T, None, None]:
        from dask import delayed

        pairs = [delayed(read, name="fitline-read")(part) for part in parts]
        futures = self._client.compute([pair[half] for half in (0, 1) for pair in pairs])
        self._keep(futures[: len(pairs)])
        try:
            for future in futures[len(pairs) :]:
                yield future.result()
        finally:
            for future in futures[len(pairs) :]:
                future.release()

    def each(
        self, function: Callable[[Piece, Any], T], arguments: Mapping[int, Any], result_size: int = 0
    ) -> Iterator[T]:
        from dask.task_spec import List, Task, TaskRef

        client, packed, indices = _driver.get() or self._client, _packed(function), list(arguments)
        wave = max(_DOUBLES_IN_FLIGHT // max(result_size, 1), 1)
        for first in range(0, len(indices), wave):
            teams, graph = self._teams(client, indices[first : first + wave]), {}
            for team in teams:
                key, pieces = f"fitline-pass-{uuid4().hex}", List(*(TaskRef(self._keys[k]) for k in team))
                graph[key] = Task(key, partial(_visit, packed, [arguments[k] for k in team]), pieces)
            results = zip(teams, client.get(graph, list(graph)), strict=True)
            numbered = (pair for team, found in results for pair in zip(team, found, strict=True))
            yield from map(itemgetter(1), sorted(numbered, key=itemgetter(0)))

    def update(self, function: Callable[[Arrays, Any], Arrays], arguments: Mapping[int, Any]) -> None:
        futures = list(self._futures)
        for index, given in arguments.items():
            change = partial(_updated, function, given)
            futures[index] = self._client.submit(change, futures[index], key=f"fitline-code-{uuid4().hex}")
        self._keep(futures)

    def grouped(self, key: Callable[[Any], int], function: Callable[[list[Any]], T]) -> list[T]:
        """Where each piece is a list: `function` of the items of all the lists that share a `key`."""
        import dask.bag

        groups = dask.bag.from_delayed(self._futures).groupby(key, shuffle="tasks")
        results = self._client.compute(groups.starmap(partial(_of_group, _packed(function))), sync=True)
        return [result for _, result in sorted(results, key=itemgetter(0))]

    def run(self, function: Callable[[], T]) -> T:
        if _driver.get() is not None:
            return function()
        key = f"fitline-fit-{uuid4().hex}"
        # A worker that is shutting down fails its tasks, so another gets a second try.
        future = self._client.submit(_drive, _packed(function), key=key, retries=1)
        try:
            with progress(None, "Fitting") as advance:
                while not _finishes(future):
                    advance(1)
            outcome = pickle.loads(future.result())
        finally:
            future.release()
        if isinstance(outcome, FitlineError):
            raise outcome
        return outcome

    def close(self) -> None:
        for future in self._futures:
            future.release()
        if self._own:
            self._client.close()

    def _keep(self, futures: list[Any]) -> None:
        self._futures, self._keys = futures, [future.key for future in futures]

    def _teams(self, client: Any, indices: list[int]) -> list[list[int]]:
        """One task for each thread of each worker, with pieces it holds: scheduling costs by the task."""
        holders = client.sync(client.scheduler.who_has, keys=[self._keys[k] for k in indices])
        threads, held = client.nthreads(), defaultdict(list)
        for k in indices:
            held[min(holders[self._keys[k]], default=k)].append(k)
        shares = [(own, min(threads.get(worker, 1), len(own))) for worker, own in held.items()]
        return [own[thread::count] for own, count in shares for thread in range(count)]


def _packed(function: Callable[..., Any]) -> bytes:
    """As bytes, which Dask and its scheduler pass on without looking inside."""
    import cloudpickle

    return cloudpickle.dumps(function)


def _visit(packed: bytes, arguments: list[Any], pieces: list[Piece]) -> list[Any]:
    return list(map(pickle.loads(packed), pieces, arguments))


def _of_group(packed: bytes, key: int, items: list[Any]) -> tuple[int, Any]:
    return key, pickle.loads(packed)(items)


def _updated(function: Callable[[Arrays, Any], Arrays], given: Any, piece: Piece) -> Piece:
    return piece._replace(columns=piece.columns | function(piece.columns, given))


def _drive(packed: bytes) -> bytes:
    from distributed import worker_client

    with worker_client() as client:
        token = _driver.set(client)
        try:
            return _packed(pickle.loads(packed)())
        except FitlineError as error:
            return pickle.dumps(error)
        finally:
            _driver.reset(token)


def _finishes(future: Any) -> bool:
    try:
        future.exception(timeout=0.25)
    except TimeoutError:
        return False
    return True
