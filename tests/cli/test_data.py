import hashlib
import io
import os
import socket
import stat
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from filelock import FileLock

from sodlab.data import FolderSet
from sodlab.data.fetch import fetch_sets
from sodlab.data.io import archives, downloads
from sodlab.errors import SodlabError
from tests.data.files import box, photograph, save, save_blank_png, save_set
from tests.sampled import sampled

FOLDER = ("dataset=folder", "dataset.images=images", "dataset.masks=masks")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """The presets hold real addresses, which no test may reach."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"The test tried to reach {host}.")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")


class TestCheck:
    def test_a_clean_set_passes(self, sodlab, tmp_path):
        save_set(tmp_path, "abc")
        status, out, _ = sodlab("data", "check", *FOLDER)
        assert status == 0
        assert out.splitlines() == [
            "dataset: 3 pairs. Masks: 0/255 (3).",
            "No photograph was found twice.",
            "No fault would stop a run.",
        ]

    def test_all_faults_of_all_sets_come_at_once(self, sodlab, tmp_path):
        odd_name = os.fsdecode(b"[red]caf\xe9")
        save_set(tmp_path, ["good", odd_name, "no_image", "broken", "small", "ids", "empty"])
        (tmp_path / f"masks/{odd_name}.png").unlink()
        (tmp_path / "images/no_image.jpg").unlink()
        (tmp_path / "images/broken.jpg").write_text("<html>")
        save(tmp_path / "masks/small.png", box()[:20])
        save(tmp_path / "masks/ids.png", box(3))
        save(tmp_path / "masks/empty.png", box(0))

        status, out, err = sodlab("data", "check", *FOLDER, "test_sets=[ecssd]")
        assert status == 1
        faults = [line for line in out.splitlines() if line.startswith("  Fault: ")]
        culprits = ["[red]caf", "no_image.png", "broken.jpg", "ids.png", "small (", "ECSSD"]
        assert all(culprit in fault for culprit, fault in zip(culprits, faults, strict=True))
        assert "Note: 1 of 4 masks are empty: empty.png." in out
        assert "Faults that would stop a run: 6" in err

    def test_a_shared_photograph_is_reported_and_stops_nothing(self, sodlab, tmp_path):
        save_set(tmp_path, "abc")
        ecssd = tmp_path / "data/ECSSD"
        save_set(ecssd, "xy", masks="ground_truth_mask/{}.png", first_seed=10)
        save(ecssd / "images/y.jpg", photograph(seed=1, size=(64, 96)))
        save(ecssd / "ground_truth_mask/y.png", box().repeat(2, axis=0).repeat(3, axis=1))

        status, out, _ = sodlab("data", "check", *FOLDER, "test_sets=[ecssd]")
        assert status == 0
        assert "test_sets.ecssd: 2 pairs, where the published set has 1000" in out
        assert "test_sets.ecssd share (1):\n  b = y\n" in out
        assert "needs overlap=drop or keep" in out

    def test_a_huge_picture_gets_one_message(self, sodlab, tmp_path, recwarn):
        save_set(tmp_path, "a")
        save_blank_png(tmp_path / "masks/a.png", 10000, 10000)
        assert "more than 80,000,000 pixels" in sodlab("data", "check", *FOLDER).out
        assert not [warning for warning in recwarn if "bomb" in str(warning.message)]

    def test_an_all_empty_training_set_fails(self, sodlab, tmp_path):
        save_set(tmp_path, "a")
        save(tmp_path / "masks/a.png", box(0))
        status, out, _ = sodlab("data", "check", *FOLDER)
        assert status == 1
        assert "all empty" in out

    @pytest.mark.slow
    def test_the_overrides_that_a_fault_offers_mend_it(self, sodlab, tmp_path):
        save_set(tmp_path, "ab")
        save_set(tmp_path, "ab", masks="masks/{}_edge.png")
        offers = sodlab("data", "check", *FOLDER).out.partition(". Set ")[2].partition(".\n")[0]
        assert offers.count("mask_suffix=") == 2
        for offer in offers.split(" or "):
            assert sodlab("data", "check", *FOLDER, offer.replace('"', "")).status == 0

    @pytest.mark.slow
    @pytest.mark.realdata
    @pytest.mark.parametrize("step", sampled([50, 1], 0))
    def test_the_benchmarks_show_their_known_flaws_and_no_others(
        self, sodlab, real_data, tmp_path, step
    ):
        overrides = [f"data_root='{real_data}'", "test_sets=[duts_te,ecssd,pascal_s]"]
        parts = {"dataset": "DUTS-TR", "test_sets.duts_te": "DUTS-TE"} if step > 1 else {}
        for key, name in parts.items():
            images = sorted(path.name for path in (real_data / name / f"{name}-Image").iterdir())
            (tmp_path / name).write_text("\n".join(images[::step]))
            overrides.append(f"++{key}.split={name}")
        status, out, _ = sodlab("data", "check", *overrides)
        assert status == 0
        assert [line.strip() for line in out.splitlines() if line.startswith("  ")] == [
            "Note: 2 of 100 masks are empty: 359.png, 408.png.",
            "0046 = 101",
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if (body := self.server.files.get(self.path)) is None:
            self.send_error(404)
            return
        # A mishap is a status, or the share of the file after which the connection breaks.
        mishap = self.server.mishaps.pop(0) if self.server.mishaps else 1
        if mishap > 1:
            self.send_error(mishap)
            return
        asked = self.headers["Range"] if self.server.takes_ranges else None
        start = int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0
        self.server.starts.append(start)
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", str(len(body) - start + self.server.withheld))
        self.end_headers()
        self.wfile.write(body[start : int(mishap * len(body))])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(downloads, "PAUSES_IN_SECONDS", (0,) * 4)
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.requests, server.withheld = {}, [], 0
        server.mishaps, server.starts, server.takes_ranges = [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def visible_files(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    names = (path.relative_to(folder).as_posix() for path in files)
    return sorted(name for name in names if not name.endswith(".sha256"))


DUTS = {"DUTS-TR/DUTS-TR-Image/a.jpg": b"image" * 50, "DUTS-TR/DUTS-TR-Mask/a.png": b"mask"}


class TestFetch:
    @pytest.fixture
    def fetch(self, sodlab, server):
        """Fetches DUTS-TR from the test's server."""
        address = f"dataset.archives.DUTS-TR={server.url}/duts.zip"
        return lambda *overrides: sodlab("data", "fetch", address, *overrides)

    @pytest.fixture
    def refusal(self, server, tmp_path):
        """Returns the error of such a fetch, without the cost of composing a config."""

        def run():
            top = tmp_path / "data/DUTS-TR"
            folders = {"images": top / "DUTS-TR-Image", "masks": top / "DUTS-TR-Mask"}
            duts = FolderSet(**folders, archives={"DUTS-TR": f"{server.url}/duts.zip"})
            with pytest.raises(SodlabError) as error:
                fetch_sets({"dataset": duts}, tmp_path / "data")
            return str(error.value)

        return run

    def test_a_set_is_fetched_once(self, fetch, server, tmp_path):
        extras = {"__MACOSX/DUTS-TR/._a.jpg": b"", "Readme.txt": b""}
        server.files["/duts.zip"] = zipped(DUTS | extras)
        assert fetch()[:2] == (0, "dataset: fetched; pairs: 1 of 10553.\n")
        assert fetch()[:2] == (0, "dataset: already there; pairs: 1 of 10553.\n")
        assert server.requests == ["/duts.zip"]
        assert visible_files(tmp_path / "data") == list(DUTS)
        assert all((tmp_path / "data" / name).read_bytes() == DUTS[name] for name in DUTS)

    @pytest.mark.parametrize("top", ["ground_truth_mask/", "renamed/", ""])
    @pytest.mark.slow
    def test_only_the_missing_archive_is_fetched(self, sodlab, server, tmp_path, top):
        ecssd = tmp_path / "data/ECSSD"
        save(ecssd / "images/a.jpg", photograph())
        (ecssd / "ground_truth_mask").mkdir()
        mask = save(tmp_path / "a.png", box()).read_bytes()
        server.files["/ground_truth_mask"] = zipped({f"{top}a.png": mask})
        overrides = ["dataset=synthetic", "dataset.count=2", "test_sets=[ecssd]"] + [
            f"test_sets.ecssd.archives.{name}={server.url}/{name}"
            for name in ("images", "ground_truth_mask")
        ]
        assert sodlab("data", "fetch", *overrides).status == 0
        assert server.requests == ["/ground_truth_mask"]
        assert visible_files(ecssd) == ["ground_truth_mask/a.png", "images/a.jpg"]
        assert sodlab("data", "check", *overrides).status == 0

    @pytest.mark.parametrize(
        ("body", "cause"),
        [
            (None, "404"),
            (b"\n<!DOCTYPE html><html>Sign in</html>", "a web page"),
            (b"Rar!", "not a sound zip"),
            (zipped({"d/" * 1200 + "a.png": b""}), "more than 100 deep"),
            (zipped(DUTS).replace(b"mask", b"rust"), "Bad CRC"),
            (zipped({}), "holds no files"),
            (zipped(DUTS | {"../../../escaped.png": b""}), "leads out of its folder"),
            (zipped(DUTS | {"..\\escaped.png": b""}), "leads out of its folder"),
            (zipped(DUTS | {"/escaped.png": b""}), "leads out of its folder"),
            (zipped(DUTS | {link("DUTS-TR/link"): b".."}), "is a link"),
        ],
        ids=lambda value: value if isinstance(value, str) else "",
    )
    def test_a_bad_archive_leaves_nothing(self, refusal, server, tmp_path, body, cause):
        server.files["/duts.zip"] = body
        err = refusal()
        assert cause in err
        assert "Put the images in" in err
        assert visible_files(tmp_path) == []
        assert not (tmp_path / "data/DUTS-TR").exists()

    def test_a_broken_download_is_made_good_by_the_next(self, fetch, refusal, server, tmp_path):
        server.files["/duts.zip"], server.withheld = zipped(DUTS), 100
        assert "cannot be downloaded" in refusal()
        assert visible_files(tmp_path) == []

        server.withheld = 0
        save(tmp_path / "data/.DUTS-TR.fetching/content/DUTS-TR/left_by_a_kill.png", box())
        assert fetch().status == 0
        assert visible_files(tmp_path / "data") == list(DUTS)

    @pytest.mark.parametrize("takes_ranges", [True, False])
    def test_a_busy_server_and_a_cut_cost_no_download(self, fetch, server, tmp_path, takes_ranges):
        image = bytes(range(256)) * 4000
        server.files["/duts.zip"] = zipped(DUTS | {"DUTS-TR/DUTS-TR-Image/a.jpg": image})
        server.mishaps, server.takes_ranges = [503, 429, 502, 0.9, 503, 503], takes_ranges
        assert fetch().status == 0
        assert (tmp_path / "data/DUTS-TR/DUTS-TR-Image/a.jpg").read_bytes() == image
        assert (server.starts[-1] > 0.8 * len(image)) == takes_ranges

    @pytest.mark.parametrize(("status", "attempts"), [(503, 5), (403, 1)])
    def test_a_lasting_refusal_ends_the_download(self, refusal, server, status, attempts):
        server.files["/duts.zip"], server.mishaps = zipped(DUTS), [status] * 10
        assert f"cannot be downloaded: {status}" in refusal()
        assert len(server.requests) == attempts

    def test_the_limit_counts_the_bytes_that_arrive(self, fetch, refusal, server, monkeypatch):
        server.files["/duts.zip"] = zipped(DUTS)
        monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", len(zipped(DUTS)) - 1)
        assert f"more than {len(zipped(DUTS)) - 1} bytes" in refusal()
        monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", len(zipped(DUTS)))
        assert fetch().status == 0

    @pytest.mark.slow
    def test_a_digest_is_checked_shown_and_recorded(self, fetch, server, tmp_path):
        server.files["/duts.zip"] = zipped(DUTS)
        digest = hashlib.sha256(server.files["/duts.zip"]).hexdigest()
        address = f"dataset.archives.DUTS-TR='{server.url}/duts.zip#sha256={{}}'"
        status, _, err = fetch(address.format("0" * 64))
        assert (status, visible_files(tmp_path)) == (1, [])
        assert "third party" in err
        assert f"{digest}, as expected" in fetch(address.format(digest)).err
        assert (tmp_path / "data/DUTS-TR/.archive.sha256").read_text() == f"{digest}  duts.zip\n"

    def test_msra_b_and_thur15k_are_fetched(self, sodlab, server):
        files = {"/b": "MSRA-B/a.{}", "/t": "THUR15000/Plane/Src/a.{}"}
        for path, name in files.items():
            server.files[path] = zipped({name.format(kind): b"" for kind in ("jpg", "png")})
        status, out, _ = sodlab(
            *("data", "fetch", "dataset=msra_b", "test_sets=[thur15k]"),
            f"dataset.archives.MSRA-B={server.url}/b",
            f"test_sets.thur15k.archives.THUR15000={server.url}/t",
        )
        assert (status, out.count("fetched; pairs: 1 of")) == (0, 2)

    def test_a_mirrors_copy_needs_no_download(self, fetch, server, tmp_path):
        save_set(tmp_path / "data/DUTS-TR", "a")
        assert fetch()[:2] == (0, "dataset: already there; pairs: 1 of 10553.\n")
        assert server.requests == []

    @pytest.mark.parametrize(
        ("place", "target"),
        [
            ("ECSSD", "."),
            ("ECSSD/images", "empty"),
            ("ECSSD/.images.fetching", "."),
            ("ECSSD/.images.lock", ".images.fetching/mine.txt"),
            ("ECSSD/.images.lock", "new"),
        ],
    )
    def test_a_link_is_not_written_through(self, sodlab, server, tmp_path, place, target):
        elsewhere = tmp_path / "elsewhere"
        for folder in (elsewhere / "empty", elsewhere / ".images.fetching"):
            folder.mkdir(parents=True)
        (mine := elsewhere / ".images.fetching/mine.txt").write_text("mine")
        (tmp_path / "data" / place).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / place).symlink_to(elsewhere / target)
        before = set(elsewhere.rglob("*"))
        overrides = ["dataset=synthetic", "test_sets=[ecssd]"] + [
            f"test_sets.ecssd.archives.{name}={server.url}/{name}"
            for name in ("images", "ground_truth_mask")
        ]
        assert f"{place} is a link" in sodlab("data", "fetch", *overrides).err
        assert (set(elsewhere.rglob("*")), mine.read_text()) == (before, "mine")
        assert server.requests == []

    def test_data_root_may_be_a_link(self, fetch, server, tmp_path):
        server.files["/duts.zip"] = zipped(DUTS)
        (tmp_path / "scratch").mkdir()
        (tmp_path / "linked").symlink_to(tmp_path / "scratch")
        assert fetch("data_root=linked").status == 0
        assert visible_files(tmp_path / "scratch") == list(DUTS)

    @pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
    def test_too_much_is_refused(self, refusal, server, tmp_path, monkeypatch, compression):
        monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 500_000)
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", compression) as archive:
            archive.writestr("DUTS-TR/a.png", bytes(500_001))
        server.files["/duts.zip"] = file.getvalue()
        assert "more than 500,000 bytes" in refusal()
        assert visible_files(tmp_path) == []

    def test_a_folder_with_files_is_left_alone(self, fetch, server, tmp_path):
        save(tmp_path / "data/DUTS-TR/mine.png", box())
        status, _, err = fetch()
        assert (status, server.requests) == (1, [])
        assert "is left as it is" in err
        assert visible_files(tmp_path / "data") == ["DUTS-TR/mine.png"]

    def test_a_second_fetch_does_not_disturb_the_first(self, refusal, server, tmp_path):
        busy = save(tmp_path / "data/.DUTS-TR.fetching/a.png", box())
        with FileLock(tmp_path / "data/.DUTS-TR.lock"):
            assert "Another process is fetching" in refusal()
        assert busy.exists()

    def test_a_set_without_an_archive_gets_directions(self, fetch, server, tmp_path):
        server.files["/duts.zip"] = zipped(DUTS)
        status, out, err = fetch("test_sets=[hku_is]")
        assert status == 1
        assert "dataset: fetched" in out
        assert f"images in {tmp_path}/data/HKU-IS/imgs" in err
        assert "https://i.cs.hku.hk" in err


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sodlab", "data", "check", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "hydra", "cv2", "numpy"}
