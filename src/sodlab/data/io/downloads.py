"""Downloading a file from a server that may be busy, or may drop the connection."""

import time
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO

import requests
from requests.exceptions import ChunkedEncodingError, SSLError

from sodlab.atomic import open_atomically
from sodlab.console import Progress, log
from sodlab.errors import SodlabError

PAUSES_IN_SECONDS = (0.5, 1, 2, 4)
"""The waits between attempts that bring nothing new. After the last, the download fails."""
MAX_ATTEMPTS = 100

_TIMEOUT = 30  # seconds
_MEGABYTE = 1_000_000
_CHUNK_BYTES = 65_536
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_TRANSIENT_ERRORS = (requests.ConnectionError, requests.Timeout, ChunkedEncodingError)


def download(url: str, path: Path, max_bytes: int) -> None:
    """Write what an address holds to a file, and go on from where a connection broke.

    urllib3's `Retry` cannot do this: it ends with the headers, and resumes no body.
    """
    pauses, most, version = list(PAUSES_IN_SECONDS), 0, None
    with open_atomically(path) as file:
        for attempts_left in reversed(range(MAX_ATTEMPTS)):
            # Ranges count the bytes as they are sent, so these must be the file's own.
            headers = {"Accept-Encoding": "identity"}
            if start := file.tell():
                headers |= {"Range": f"bytes={start}-"} | ({"If-Range": version} if version else {})
            try:
                with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
                    version = response.headers.get("Last-Modified")
                    _receive(url, response, file, max_bytes)
                return
            except requests.RequestException as error:
                if file.tell() > most:
                    pauses, most = list(PAUSES_IN_SECONDS), file.tell()
                cause = _root_cause(error)
                if not (pauses and attempts_left and _is_transient(error)):
                    raise SodlabError(f"{url} cannot be downloaded: {cause}.") from error
                log(f"{url}: {cause}. Trying again.")
                time.sleep(pauses.pop(0))


def _receive(url: str, response: requests.Response, file: BinaryIO, max_bytes: int) -> None:
    response.raise_for_status()
    if response.status_code != HTTPStatus.PARTIAL_CONTENT:
        file.seek(0)
        file.truncate()
    length = response.headers.get("Content-Length", "")
    total = file.tell() + (int(length) if length.isdecimal() else 0)
    label = f"Downloading {url.rpartition('/')[2]} (MB)"
    with Progress(label, -(-total // _MEGABYTE)) as progress:
        shown = 0
        for chunk in response.iter_content(_CHUNK_BYTES):
            if max(total, file.tell() + len(chunk)) > max_bytes:
                raise SodlabError(f"{url} holds more than {max_bytes:,} bytes.")
            file.write(chunk)
            progress.advance(file.tell() // _MEGABYTE - shown)
            shown = file.tell() // _MEGABYTE


def _is_transient(error: requests.RequestException) -> bool:
    """Say whether the same request may succeed a little later."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in _TRANSIENT_STATUSES
    return isinstance(error, _TRANSIENT_ERRORS) and not isinstance(error, SSLError)


def _root_cause(error: BaseException) -> BaseException:
    """Skip the layers in which requests wraps a reason such as `Connection refused`."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error
