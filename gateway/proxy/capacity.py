"""How much the gateway takes on at once, so that it stays within its memory and its file descriptors."""

import sys

from gateway.config.models import Server
from gateway.proxy.http.body import BodyMemory
from gateway.proxy.http.supply import Supply

_MIB = 2**20
_USUAL_LARGE_BYTES = 128 * _MIB
_LEAST_FOR_WORKERS = 384 * _MIB
_COPIES = 2  # of a body that is held: as it came, and as it goes out
_DESCRIPTORS_SHARE = 3 / 8  # a request takes two, and a quarter is left to idle connections and those turned away


class Capacity:
    def __init__(self) -> None:
        self.requests = Supply("it has as many requests as max_requests and its file descriptors allow")
        self.bodies = BodyMemory()
        self.descriptors = _descriptor_limit()

    def adopt(self, server: Server) -> None:
        self.requests.limit = min(server.max_requests, int(self.descriptors * _DESCRIPTORS_SHARE))
        self.bodies.large.limit = server.max_buffered_bytes

    def left_for_workers(self) -> int:
        """The bytes that the worker processes may take together. They have what the bodies leave."""
        small, large = self.bodies.small, self.bodies.large
        return _LEAST_FOR_WORKERS + _COPIES * (max(large.limit, _USUAL_LARGE_BYTES) - large.held - small.held)


def _descriptor_limit() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft
