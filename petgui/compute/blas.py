"""Matrix products inside tasks."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)


def serial_blas() -> AbstractContextManager[object]:
    """Holds BLAS to the calling thread. Its own threads would fight with ours, and could reorder its sums."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit
