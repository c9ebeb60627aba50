"""Telling whether today's code is still that which trained a run."""

from sodlab.config.identity import results_version_of
from sodlab.config.settings import Settings
from sodlab.errors import some_of
from sodlab.runs.provenance import RESULTS_VERSION, code_fingerprint
from sodlab.runs.record import RunRecord


def staleness(record: RunRecord, settings: Settings, code: dict[str, str]) -> str | None:
    """Say how today's code differs from what trained a run; `None` if it does not."""
    if changed := changed_code(record, code):
        return f"the code of {some_of(changed)} has changed"
    if (version := results_version_of(record, settings)) == RESULTS_VERSION:
        return None
    if version != record.results_version:
        return "this network had wrong gradients on a GPU with that release of torch"
    return "sodlab now trains differently"


def changed_code(record: RunRecord, code: dict[str, str]) -> list[str]:
    """Return the classes of `code` that are not what the run was made with."""
    then, now = record.user_code, code
    if then is None:
        # Format 1 knows only whole packages, comments included.
        now = package_digests(code)
        then = now | record.trusted_code
    return [name for name, digest in now.items() if then.get(name) != digest]


def package_digests(code: dict[str, str]) -> dict[str, str]:
    """Return a digest of all the source of each package that has a class in `code`."""
    packages = sorted({target.partition(".")[0] for target in code})
    return {package: code_fingerprint(package) for package in packages}
