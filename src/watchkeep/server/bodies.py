"""Reading a request's body, within a limit that holds after decompression too."""

import zlib
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput


async def read_body(request: Request, limit: int = limits.HTTP_BODY_BYTES) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, limit)])


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "a body is sent as it is or with gzip", {"Accept-Encoding": "gzip"})
    _check_size(int(request.headers.get("Content-Length", 0)), limit)
    received = _bounded(request.stream(), limit)
    try:
        async for chunk in _bounded(_inflated(received), limit) if encoding == "gzip" else received:
            yield chunk
    except ClientDisconnect:
        raise InvalidInput("the connection closed before the body's end") from None
    except zlib.error:
        raise InvalidInput("the body is not valid gzip") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"the limit on a body is {limit // limits.MIB} MiB, after decompression too")


async def _bounded(chunks: AsyncIterator[bytes], limit: int) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        _check_size(size := size + len(chunk), limit)
        yield chunk


async def _inflated(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A MiB at a time, so that a small body cannot fill the memory before it is measured."""
    inflater = zlib.decompressobj(wbits=31)
    async for chunk in chunks:
        while chunk:
            if inflater.eof:
                inflater = zlib.decompressobj(wbits=31)
            yield inflater.decompress(chunk, limits.MIB)
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if not inflater.eof:
        raise zlib.error("cut short")
