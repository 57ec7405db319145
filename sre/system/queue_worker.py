"""What a queue's job runs: Dask's worker, with TLS that outlives a peer's closed connection."""

import ssl
from typing import Any

from distributed import Security


class SteadySecurity(Security):
    """A peer that closes without a farewell is taken to have ended, which Dask's framing can check.

    Otherwise OpenSSL answers it, fails, and leaves an error that Python blames on the thread's next
    connection (CPython's gh-148594).
    """

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _steadied(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _steadied(super().get_listen_args(role))


def _steadied(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].options |= ssl.OP_IGNORE_UNEXPECTED_EOF
    return arguments


if __name__ == "__main__":
    from distributed import nanny
    from distributed.cli import dask_worker

    vars(nanny)["Security"] = SteadySecurity  # which it hands on to its worker
    dask_worker.main()
