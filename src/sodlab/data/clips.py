"""A set of video clips, with a folder of frames each."""

from dataclasses import dataclass, replace

from sodlab.data.file_pairs import FilePair
from sodlab.data.findings import Findings, named
from sodlab.data.folder import FolderSet
from sodlab.data.groups import ScoredFrames, clip_of, scored_frames
from sodlab.data.io.fingerprints import fingerprint_of
from sodlab.data.sets import Inventory


@dataclass(frozen=True, kw_only=True)
class ClipSet(FolderSet):
    """A `FolderSet` of frames, in which each folder of images is a clip.

    No split divides a clip, and scores are averaged within each clip and then over the clips.

    Args:
        clips: The names of the clips to use, if not all. A clip's is that of its topmost folder.
        frames: `davsod` leaves out each clip's first and last mask, as the toolbox of Fan et al.
            (CVPR 2019) does.
        official_clips: How many clips the published set has, beside its `official_count` of masks.

    Example:
        `sodlab train experiment=video test_sets.davis2016.frames=davsod`
    """

    clips: list[str] | None = None
    frames: ScoredFrames = "all"
    official_clips: int | None = None

    def inspect(self, key: str) -> Inventory:
        found = super().inspect(key)
        return replace(
            found,
            fingerprint=fingerprint_of(["clips", found.fingerprint]),
            groups={sample.name: clip_of(sample.name) for sample in found.samples},
            has_clips=True,
            official_count=self._official_count(),
        )

    def find_pairs(self, findings: Findings) -> list[FilePair]:
        pairs = {pair.name: pair for pair in super().find_pairs(findings)}
        if loose := [pair.image_path for name, pair in pairs.items() if not clip_of(name)]:
            findings.fault(
                f"Frames that lie in no clip's folder {named(loose)}. Set {findings.key}.images "
                f"and {findings.key}.masks to the folders that hold a folder per clip."
            )
        if self.clips is not None:
            tops = {name: name.partition("/")[0] for name in pairs}
            if missing := sorted(set(self.clips) - set(tops.values())):
                findings.fault(
                    f"Clips that have no frame in {self.images} {named(missing)}. Add them, or "
                    f"list others in {findings.key}.clips."
                )
            pairs = {name: pair for name, pair in pairs.items() if tops[name] in self.clips}
        return [pairs[name] for name in scored_frames(list(pairs), self.frames)]

    def _official_count(self) -> int | None:
        """Return the published number of masks, less those that the protocol leaves out."""
        if self.official_count is None or self.frames == "all":
            return self.official_count
        return self.official_count - 2 * self.official_clips if self.official_clips else None
