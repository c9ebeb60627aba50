"""A loss term of a user's own, and commands that import it anew, as each of a user's does."""

import multiprocessing
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from io import StringIO

from sodlab.engine.train import train
from sodlab.errors import SodlabError
from sodlab.runs.results import read_result
from sodlab.studies.jobs import Job
from tests.tiny import tiny_settings

OWN_LOSS = "loss.terms.bce._target_=mine.Term"
# The first epoch is the best, so that it shows when that one is lost.
RUN = (
    "module._target_=tests.probes.WorseningModule",
    OWN_LOSS,
    "epochs=3",
    "trainer.checkpoint_minutes=0",
)

_SOURCE = """
from sodlab.losses import BCE

class Term(BCE):
    def measure(self, logits, masks):  # {comment}
        return super().measure({factor} * logits, masks)
"""

_settings = cache(tiny_settings)


class PlugIn:
    def __init__(self, folder):
        self.folder = folder
        self.edit(1)

    def edit(self, factor, comment=""):
        self.factor = factor
        (self.folder / "mine.py").write_text(_SOURCE.format(factor=factor, comment=comment))

    def start(self, root, *changes, launch=None, **environment):
        """Begin to train in a fork, which spares the seconds that importing torch takes."""
        context = multiprocessing.get_context("fork")
        reader, writer = context.Pipe(duplex=False)
        settings = _settings(root, *changes)

        def work():
            os.environ.update(SODLAB_TRUST="mine,tests", **environment)
            sys.path.insert(0, str(self.folder))
            sys.dont_write_bytecode = True  # which cannot tell two edits within a second apart
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                try:
                    writer.send(train(settings, Job(launch=launch)))
                except SodlabError as error:
                    writer.send(str(error))

        process = context.Process(target=work)
        process.start()
        return process, reader

    def train(self, root, *changes, **options):
        """Return the finished run, or the message of a refusal, or `None` if it was stopped."""
        return outcome_of(*self.start(root, *changes, **options))


def outcome_of(process, reader):
    process.join(300)
    assert process.exitcode in (0, 143, -9)
    return reader.recv() if process.exitcode == 0 else None


def scores_of(run):
    return read_result(run.result_file("synthetic_clean")).scores
