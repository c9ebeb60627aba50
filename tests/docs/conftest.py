import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
_FILE_NAME = re.compile(r"[#%] ([\w/]+\.(?:yaml|py|tex))\n")
_NAMED_BEFORE = re.compile(r"`(conf/[\w/]+\.yaml)`")
_INSTALLING = ("make", "source", "pip")


@pytest.fixture
def follow(sodlab, tmp_path, monkeypatch):
    """Follows a page as its reader does.

    It saves each block that its first line or the sentence before it names, and runs each line of
    shell. The overrides in `shorter` are added to every training, in place of its own.
    """
    checkout = tmp_path / "sodlab"
    shutil.copytree(ROOT / "examples/tutorial", checkout / "examples/tutorial")
    os.chdir(checkout)

    def run(program, *arguments, shorter):
        if program == "sodlab":
            if arguments[0] == "train":
                arguments = _with_overrides(arguments, shorter)
            status, _, err = sodlab(*arguments)
            assert status == 0, err
        elif program == "cd":
            os.chdir(*arguments)
        elif program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
        elif program == "pdflatex" and not shutil.which(program):
            pytest.skip("pdflatex is not installed")
        elif program not in _INSTALLING:
            program = sys.executable if program == "python" else program
            subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, check=True)

    def follow(page, *shorter, until=None):
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        blocks = list(_blocks(text[: until and text.index(until)]))
        if page.startswith("guides/"):  # which show the command before the files that it needs
            blocks.sort(key=lambda block: block[0] is None)
        for file, content in blocks:
            if file:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(content, encoding="utf-8")
                if file.suffix == ".py":  # which another test may have imported from elsewhere
                    sys.modules.pop(file.stem, None)
            else:
                for line in content.replace("\\\n", " ").splitlines():
                    run(*_words(line), shorter=shorter)

    return follow


def _blocks(text):
    """Yield each file with its content, and `None` with each block of shell."""
    for token in MarkdownIt().parse(text):
        if token.type == "inline":
            before = _NAMED_BEFORE.match(token.content)
        elif token.type == "fence" and (named := _FILE_NAME.match(token.content) or before):
            yield Path(named[1]), token.content
        elif token.type == "fence" and token.info == "sh":
            yield None, token.content


def _words(line):
    for word in shlex.split(line, comments=True):
        word = "outputs/*/*/seed0" if word == "RUN" else word
        yield from sorted(glob.glob(word)) if "*" in word else [word]  # noqa: PTH207


def _with_overrides(arguments, overrides):
    """A sweep's values, as in `seed=0,1`, only replace those of another sweep."""
    given = {word.partition("=")[0]: word for word in arguments}
    for override in overrides:
        key = override.partition("=")[0]
        if "," not in override or key in given:
            given[key] = override
    return list(given.values())
