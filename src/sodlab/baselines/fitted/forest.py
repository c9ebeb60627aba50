"""A regression forest as plain arrays. scikit-learn grows it, and NumPy predicts from it."""

from importlib.util import find_spec

import numpy as np

from sodlab.baselines.fitted.base import Arrays
from sodlab.data.threads import usable_cores
from sodlab.errors import SodlabError

MOST_TREES = 2000

_MOST_DEPTH = 64
_LEAF = -1
_TYPES = {
    "roots": np.int32,
    "children": np.int32,
    "features": np.int32,
    "thresholds": np.float64,
    "values": np.float32,
}


class Forest:
    """Regression trees whose nodes lie in one list, each after its parent.

    Args:
        arrays: The node of each tree's root, in `roots`. For each node, its two `children`, which
            are -1 at a leaf; which of the `features` it tests; the `thresholds` up to which a row
            goes to the first child; and its `values` in [0, 1].
        feature_count: How many columns the rows will have.

    Raises:
        SodlabError: If a row could leave the arrays, or fail to reach a leaf soon.
    """

    def __init__(self, arrays: Arrays, feature_count: int) -> None:
        if {name: array.dtype for name, array in arrays.items()} != _TYPES:
            raise SodlabError("its arrays are not those of a forest")
        self._roots, self._children, self._features, self._thresholds, self._values = (
            arrays[name] for name in _TYPES
        )
        self._check_shapes_and_ranges(feature_count)
        self._check_paths()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Return the trees' mean prediction for each of (n, feature_count) float32 rows."""
        trees = len(self._roots)
        nodes = np.tile(self._roots, len(rows))
        moving = np.arange(len(nodes))
        while len(moving := moving[self._children[nodes[moving], 0] != _LEAF]):
            here = nodes[moving]
            is_above = rows[moving // trees, self._features[here]] > self._thresholds[here]
            nodes[moving] = self._children[here, is_above.astype(np.intp)]
        return self._values[nodes].reshape(len(rows), trees).mean(axis=1, dtype=np.float64)

    def _check_shapes_and_ranges(self, feature_count: int) -> None:
        count = self._values.size
        shapes = [a.shape for a in (self._children, self._features, self._thresholds, self._values)]
        if shapes != [(count, 2), (count,), (count,), (count,)]:
            raise SodlabError("the forest's arrays differ in shape")
        if self._roots.ndim != 1 or not 0 < len(self._roots) <= MOST_TREES:
            raise SodlabError(f"a forest needs 1 to {MOST_TREES:,} trees")
        for name, array, least, most in (
            ("root", self._roots, 0, count - 1),
            ("child", self._children, _LEAF, count - 1),
            ("feature", self._features, 0, feature_count - 1),
            ("threshold", self._thresholds, np.finfo(float).min, np.finfo(float).max),
            ("value", self._values, 0, 1),
        ):
            if not ((array >= least) & (array <= most)).all():
                raise SodlabError(f"a {name} of the forest is out of range")

    def _check_paths(self) -> None:
        splits = self._children[:, 0] != _LEAF
        if (self._children[splits] <= np.flatnonzero(splits)[:, None]).any():
            raise SodlabError("a tree leads back to an earlier node")
        if np.bincount(np.append(self._children[splits], self._roots)).max() > 1:
            raise SodlabError("two branches of the forest meet")
        level = self._roots
        for _ in range(_MOST_DEPTH):
            level = self._children[level[splits[level]]].ravel()
        if splits[level].any():
            raise SodlabError(f"a tree is more than {_MOST_DEPTH} levels deep")


def require_scikit_learn() -> None:
    """Refuse to go on without the library that grows a forest."""
    if not find_spec("sklearn"):
        raise SodlabError(
            "Growing a forest needs scikit-learn, which is in the extra `forest`. "
            "Run: pip install scikit-learn"
        )


def grow_forest(
    rows: np.ndarray,
    targets: np.ndarray,
    *,
    trees: int,
    features_per_split: int,
    rows_per_tree: int,
    smallest_leaf: int,
    seed: int,
) -> Arrays:
    """Fit a random forest to (n, d) rows and (n,) targets in [0, 1], as a `Forest` takes it."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        trees,
        max_features=features_per_split,
        max_samples=min(rows_per_tree, len(rows)),
        min_samples_leaf=smallest_leaf,
        max_depth=_MOST_DEPTH,
        random_state=seed % 2**32,
        n_jobs=usable_cores(),
    )
    return arrays_of(forest.fit(rows, targets).estimators_)


def arrays_of(estimators: list) -> Arrays:
    """Return scikit-learn's fitted regression trees as a `Forest` takes them."""
    trees = [estimator.tree_ for estimator in estimators]
    counts = [tree.node_count for tree in trees]
    roots = np.cumsum(counts) - counts
    children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
    arrays = {
        "roots": roots,
        "children": np.where(children < 0, _LEAF, children + roots.repeat(counts)[:, None]),
        "features": np.concatenate([tree.feature for tree in trees]).clip(0),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "values": np.concatenate([tree.value.ravel() for tree in trees]),
    }
    return {name: array.astype(_TYPES[name]) for name, array in arrays.items()}
