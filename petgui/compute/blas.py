"""Matrix products inside tasks."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_thread_pools = cache(ThreadpoolController)
_turn, _limit, _holders = threading.Lock(), ExitStack(), list[None]()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Holds BLAS to the calling thread. Its own threads would fight with ours, and could reorder its sums.

    The limit is the whole process's, so it stays until the last of several jobs has ended.
    """
    with _turn:
        if not _holders:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _holders.append(None)
    try:
        yield
    finally:
        with _turn:
            _holders.pop()
            if not _holders:
                _limit.close()
