"""Optical flow from each frame of a clip to the next."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from sodlab.data.file_pairs import FilePair, ImageFile, image_size_of
from sodlab.data.findings import Findings, named
from sodlab.data.groups import frame_order
from sodlab.data.image_folder import inspect_images
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.io.listing import casefolded, is_hidden, list_pictures, stem_of
from sodlab.data.layers.base import Attachment
from sodlab.data.layers.kinds import Flow
from sodlab.data.sets import Sample
from sodlab.errors import SodlabError

_Frame = FilePair | ImageFile

# The shorter side of DIS's finest level, at least. For 480p, that gives OpenCV's own choice.
_FINEST_SIDE = 100
# On a narrower frame, OpenCV chooses its levels by the width alone, and crashes.
_LEAST_SIDE = 32
_NUMBER = re.compile("[0-9]+")


class FrameFlow(Flow):
    """The `Flow` from each frame to the next in its folder, computed by DIS as it is needed.

    A clip's last frame gets its flow to the frame before, negated. With a `folder`, the flow is
    read from there, and a last frame that has no file takes that of the frame before.

    Example:
        `sodlab train experiment=video +dataset.layers.flow.folder=raft`
    """

    def attach(self, name: str, samples: Sequence[Sample], findings: Findings) -> Attachment:
        if self.folder:
            return super().attach(name, samples, findings)
        frames = _frames_by_file(samples)
        neighbours = _neighbours(frames, findings)
        # Those that have no mask, or that a protocol or a list leaves out.
        others = {str(path): path for path, _ in neighbours.values() if path not in frames}
        further = (
            inspect_images(others, Findings(findings.key, findings.faults)) if others else None
        )
        known = frames | _frames_by_file(further.samples if further else ())

        readers, unequal = {}, []
        for path, (other, is_next) in neighbours.items():
            if (neighbour := known.get(other)) is None:
                continue  # unreadable, which is a fault already
            frame = frames[path]
            if image_size_of(frame) != image_size_of(neighbour):
                unequal.append(f"{path} and {other.name}")
            # Named as in the set, since a corruption's randomness follows from the name.
            neighbour = replace(
                neighbour, name=_beside(frame, other), image_scale=frame.image_scale
            )
            readers[frame.name] = FramePair(frame, neighbour, is_next)
        if unequal:
            findings.fault(
                f"Frames that follow each other, but differ in size {named(unequal)}. Give each "
                "clip a folder of its own."
            )
        pairs = {frames[path].name: other.name for path, (other, _) in neighbours.items()}
        digests = [frame.digest for frame in known.values() if isinstance(frame, ImageFile)]
        return Attachment(self, readers, fingerprint_of([self.reading(), "DIS", pairs, digests]))

    def find_files(
        self, name: str, samples: Sequence[Sample], findings: Findings
    ) -> dict[str, Path]:
        frames, earlier = _frames_by_file(samples), {}
        if self.folder and self.folder.is_dir():
            listed = list_pictures(self.folder, extensions=self.extensions)
            present = {casefolded(stem_of(file)) for file in listed}
            for path, (other, is_next) in _neighbours(frames, Findings(findings.key)).items():
                own = frames[path].name
                if not is_next and casefolded(own + self.suffix) not in present:
                    earlier[own] = _beside(frames[path], other)
        sources = {sample.name: earlier.get(sample.name, sample.name) for sample in frames.values()}
        wanted = {sources[f.name]: replace(f, name=sources[f.name]) for f in frames.values()}
        files = super().find_files(name, list(wanted.values()), findings)
        return {own: files[source] for own, source in sources.items() if source in files}


@dataclass(frozen=True, slots=True)
class FramePair:
    """The `Reader` of a `frame`'s flow. Its `neighbour` comes next, or else before it."""

    frame: Sample
    neighbour: Sample
    is_next: bool

    def __call__(self) -> np.ndarray:
        flow = dis_flow(self.frame.image(), self.neighbour.image())
        return flow if self.is_next else -flow


def dis_flow(frame: np.ndarray, following: np.ndarray) -> np.ndarray:
    """Return the (H, W, 2) flow in pixels between two (H, W, 3) uint8 RGB frames.

    It is Dense Inverse Search (Kroeger et al., ECCV 2016) at OpenCV's preset `fast`.
    """
    height, width = frame.shape[:2]
    padding = [(0, max(_LEAST_SIDE - side, 0)) for side in (height, width)]
    first, second = (
        np.pad(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), padding, mode="edge")
        for image in (frame, following)
    )
    # Built anew for each pair, since it holds its buffers and threads would share those.
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(max((min(height, width) // _FINEST_SIDE).bit_length() - 1, 0))
    return search.calc(first, second, np.empty(0))[:height, :width]


def _beside(frame: _Frame, other: Path) -> str:
    """Return the name that another file of a frame's folder would have as a sample."""
    return "".join([*frame.name.rpartition("/")[:2], other.stem])


def _frames_by_file(samples: Sequence[Sample]) -> dict[Path, _Frame]:
    frames = [sample for sample in samples if isinstance(sample, _Frame)]
    if len(frames) < len(samples):
        raise SodlabError("FrameFlow needs frames that are files. For others, use Flow.")
    return {frame.image_path: frame for frame in frames}


def _neighbours(frames: dict[Path, _Frame], findings: Findings) -> dict[Path, tuple[Path, bool]]:
    """Return each frame's next file and `True`, or for a clip's last the one before and `False`.

    The folder is listed, and not the set, since some sets have a mask for few of their frames.
    """
    masks = {path for frame in frames.values() for path in getattr(frame, "mask_paths", ())}
    clips = defaultdict(list)
    for path in frames:
        clips[path.parent, path.suffix.lower()].append(path)
    neighbours: dict[Path, tuple[Path, bool]] = {}
    alone = []
    for (folder, extension), wanted in clips.items():
        files = (path for path in folder.iterdir() if path.suffix.lower() == extension)
        others = [path for path in files if not (is_hidden(path.name) or path in masks)]
        # Beside `7.png`, `7_depth.png` and `cover.png` are no frames.
        forms = {_NUMBER.sub("0", path.stem) for path in wanted if _NUMBER.search(path.stem)}
        clip = {*wanted, *(p for p in others if not forms or _NUMBER.sub("0", p.stem) in forms)}
        ordered = sorted(clip, key=lambda path: frame_order(path.stem))
        if len(ordered) == 1:
            alone += wanted
            continue
        steps = [*((path, True) for path in ordered[1:]), (ordered[-2], False)]
        following = dict(zip(ordered, steps, strict=True))
        neighbours |= {path: following[path] for path in wanted}
    if alone:
        findings.fault(
            f"Frames that are alone in their folder, and so have no flow {named(alone)}. Put a "
            "clip's frames in one folder, and in one format."
        )
    return neighbours
