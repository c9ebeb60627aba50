"""Downloading a zip file into a folder that appears whole or not at all."""

import codecs
import stat
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from urllib.parse import urlsplit

from filelock import Timeout

from sodlab.atomic import confined, move, scratch_folder, write_atomically
from sodlab.console import Progress, log
from sodlab.data.io.downloads import download
from sodlab.data.io.fingerprints import file_fingerprint
from sodlab.data.io.listing import MAX_DEPTH, MAX_ENTRIES, is_hidden, is_vacant
from sodlab.errors import SodlabError
from sodlab.waiting import take_lock

MAX_ARCHIVE_BYTES = 20_000_000_000
DIGEST_FILE = ".archive.sha256"
"""Lies in each fetched folder, and has the digest of its archive as `sha256sum` prints it."""


def fetch_archive(address: str, folder: Path) -> None:
    """Make `folder` from the folder of that name in a zip file. Nothing is overwritten.

    Args:
        address: The zip file's URL. If it ends in `#sha256=DIGEST`, the file must have that digest.
        folder: What to make.
    """
    url, _, expected = address.partition("#sha256=")
    confined(folder).parent.mkdir(parents=True, exist_ok=True)
    # Siblings, because a rename is atomic only within one file system.
    staging, lock = (folder.with_name(f".{folder.name}.{role}") for role in ("fetching", "lock"))
    with ExitStack() as stack:
        try:
            stack.enter_context(take_lock(lock))
        except Timeout:
            raise SodlabError(f"Another process is fetching {folder}. Wait for it.") from None
        if not is_vacant(folder):
            raise SodlabError(f"{folder} exists, and is left as it is. Move it away to fetch anew.")
        stack.enter_context(scratch_folder(staging))

        archive = staging / "archive.zip"
        download(url, archive, MAX_ARCHIVE_BYTES)
        digest = _verify(url, archive, expected)
        _unpack(url, archive, staging / "content")
        payload = _payload(staging / "content", folder.name)
        name = urlsplit(url).path.rpartition("/")[2]
        write_atomically(payload / DIGEST_FILE, f"{digest}  {name}\n")
        move(payload, folder)


def _verify(url: str, file: Path, expected: str) -> str:
    """Return a download's SHA-256, unless it is a web page or has another than is expected."""
    with file.open("rb") as stream:
        if stream.read(1000).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
            raise SodlabError(
                f"{url} sent a web page, not a zip file. It may want a login: open it in a browser."
            )
    digest = file_fingerprint(file)
    if expected and digest != expected.lower():
        raise SodlabError(
            f"{url} has the SHA-256 {digest}, not {expected}, and is not unpacked. The presets' "
            "digests are a third party's, so the authors may have revised the file. To take it "
            "as it is, set its address under `archives` without '#sha256='."
        )
    log(f"{url} has the SHA-256 {digest}{', as expected' if expected else ''}.")
    return digest


def _unpack(url: str, file: Path, into: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if _is_content(member, url)]
            _check_limits(url, members)
            with Progress(f"Unpacking {url.rpartition('/')[2]}", len(members)) as progress:
                for member in members:
                    archive.extract(member, into)
                    progress.advance()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise SodlabError(f"{url} is not a sound zip file ({error}).") from error
    except OSError as error:
        raise SodlabError(f"{url} cannot be unpacked in {into.parents[1]}: {error}.") from error


def _is_content(member: zipfile.ZipInfo, url: str) -> bool:
    """Pass over what archivers add, and refuse what would reach outside the folder."""
    path = PureWindowsPath(member.filename)  # which knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16):
        raise SodlabError(
            f"{url} is not unpacked, as '{member.filename}' is a link or leads out of its folder."
        )
    return not member.is_dir() and not any(map(is_hidden, path.parts))


def _payload(content: Path, name: str) -> Path:
    """Return the top folder of that name, or else the only one, or else all that was unpacked."""
    if (content / name).is_dir():
        return content / name
    first, *others = content.iterdir()
    return first if first.is_dir() and not others else content


def _check_limits(url: str, members: list[zipfile.ZipInfo]) -> None:
    if not members:
        raise SodlabError(f"{url} holds no files.")
    # Python stops reading a member at the size that it declares.
    if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
        raise SodlabError(f"{url} holds more than {MAX_ARCHIVE_BYTES:,} bytes.")
    if len(members) > MAX_ENTRIES:
        raise SodlabError(f"{url} holds more than {MAX_ENTRIES:,} files.")
    if any(member.filename.count("/") > MAX_DEPTH for member in members):
        raise SodlabError(f"{url} has folders more than {MAX_DEPTH} deep.")
