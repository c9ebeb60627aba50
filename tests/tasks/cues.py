import sodlab


def margin_of_cue(experiment, root):
    """Return the IoU that a quickstart gains over the same model without its cue."""

    def iou(fusion):
        run = sodlab.train(
            f"experiment={experiment}", f"fusion={fusion}", f"output_root={root}", "logger=none"
        )
        (scores,) = run.scores.values()
        return scores["iou"]

    return iou("two_streams") - iou("none")
