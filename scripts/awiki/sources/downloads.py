"""Downloads a document over HTTP or HTTPS, within a size limit and a timeout."""

import zlib

from awiki.core import files, http
from awiki.core.errors import AwikiError
from awiki.core.record import Record
from awiki.core.version import __version__

_REQUEST_HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; awiki/{__version__})",
    "Accept": "text/html, application/pdf, text/markdown, text/*;q=0.9, */*;q=0.5",
}
_GZIP_WBITS = 16 + zlib.MAX_WBITS


class Download(Record):
    """`url` is the URL after redirects. `media_type` and `charset` are "" if not declared."""

    url: str
    data: bytes
    media_type: str
    charset: str


def download_url(url: str, timeout: float) -> Download:
    """Download `url` within `timeout` seconds, using redirects and the environment's proxy."""
    try:
        response = http.send_request(
            url,
            _REQUEST_HEADERS,
            socket_timeout=timeout,
            total_timeout=timeout,
            max_bytes=files.MAX_FILE_BYTES,
            max_error_bytes=0,
            use_proxy=True,
            follow_redirects=True,
        )
        if not response.is_success:
            raise AwikiError(f"the server answered HTTP {response.status} {response.reason}")
        if not response.is_complete:
            raise AwikiError("the connection closed before the download was complete; try again")
        data = _decompress_body(response)
    except http.RequestTimeoutError:
        message = f"the download exceeded the time limit of {timeout} s; increase --timeout"
        raise AwikiError(message) from None
    except (http.RequestError, zlib.error) as error:
        raise AwikiError(f"the URL could not be fetched: {error}") from None
    headers = response.headers
    media_type = headers.get_content_type() if headers.get("Content-Type") else ""
    return Download(response.url, data, media_type, headers.get_content_charset(""))


def _decompress_body(response: http.Response) -> bytes:
    """Return the body of `response` without its gzip encoding, which some servers always apply."""
    if response.headers.get("Content-Encoding", "").lower() != "gzip":
        return response.body
    data = zlib.decompressobj(_GZIP_WBITS).decompress(response.body, files.MAX_FILE_BYTES + 1)
    if len(data) > files.MAX_FILE_BYTES:
        raise http.ResponseTooLargeError(files.MAX_FILE_BYTES)
    return data
