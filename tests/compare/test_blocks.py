"""Studies that vary the policy and something else."""

import pytest

from tests.compare.studies import invented, write_run

pytestmark = pytest.mark.slow

NETWORKS = {"UNet": -0.1, "DSS": 0, "BASNet": 0.02}
POLICIES = {"none": 0, "hflip": 0, "ida": 0.04}


def write(study, networks=("UNet", "DSS"), without=(), launches=None):
    for network in networks:
        for policy, gain in POLICIES.items():
            for seed in range(4 * ((network, policy) not in without)):
                result = invented("ecssd", 30, NETWORKS[network] + gain, (network, policy, seed))
                changes = {"model._target_": f"sodlab.models.{network}"}
                origin = launches and {
                    "choices": {"augment": policy, "model": network.lower()},
                    "overrides": {"augment": policy},
                    "swept": ["augment"],
                    "launched_at": launches[network],
                }
                write_run(study, policy, seed, {"ecssd": result}, changes, origin=origin)


def verdicts(found):
    return [(r["block"], r["variant"], r["baseline"], r["verdict"]) for r in found.rows("verdicts")]


def test_each_policy_meets_the_baseline_of_its_own_network_and_then_all_blocks(compare, tmp_path):
    write(tmp_path)
    found = compare()
    assert (found.err, verdicts(found)) == (
        "",
        [
            ("dss", "dss hflip", "dss none", "can't tell"),
            ("dss", "dss ida", "dss none", "better"),
            ("unet", "unet hflip", "unet none", "can't tell"),
            ("unet", "unet ida", "unet none", "better"),
            ("all blocks", "hflip", "none", "can't tell"),
            ("all blocks", "ida", "none", "better"),
        ],
    )
    rows = found.rows("verdicts")
    differences = [float(row["difference"]) for row in rows]
    assert differences[5] == pytest.approx((differences[1] + differences[3]) / 2)
    assert [bool(row["detectable"]) for row in rows] == [True, False] * 3
    assert [float(row["p_value"]) < 0.05 for row in rows] == [False, True] * 3
    assert "corrected for 6 comparisons" in (found.tables / "verdicts.md").read_text()
    names = ["*dss*", "none", "hflip", "ida", "*unet*", "none", "hflip", "ida"]
    rows = found.lines("scores")[1:]
    assert [row[0] for row in rows] == names
    assert [row[0] for row in rows if row[1].startswith("**")] == ["ida", "ida"]


def test_a_value_names_the_baselines_and_a_whole_label_one_for_all(compare, tmp_path):
    write(tmp_path)

    def pairs(*options):
        return {(variant, baseline) for _, variant, baseline, _ in verdicts(compare(*options))}

    by_value = pairs("--baseline", "hflip")
    assert {baseline for _, baseline in by_value} == {"dss hflip", "unet hflip", "hflip"}
    assert pairs("--baseline", "unet hflip", "--by", "model") == by_value
    assert {baseline for _, baseline in pairs("--baseline", "dss none")} == {"dss none"}
    by_policy = {(f"dss {policy}", f"unet {policy}") for policy in POLICIES} | {("dss", "unet")}
    assert pairs("--baseline", "model=unet") == by_policy
    assert pairs("--where", "model=dss", "--where", "augment=none,ida") == {("dss ida", "dss none")}


def test_a_value_that_fits_several_variants_of_a_block_is_refused(sodlab, tmp_path):
    write(tmp_path)
    outcome = sodlab("compare", ".", "--baseline", "hflip", "--by", "none")
    assert "fits several variants. Choose from 'dss hflip', 'unet hflip'" in outcome.err


def test_a_label_from_before_the_study_grew_names_its_value(compare, tmp_path):
    write(tmp_path, launches={"UNet": 1, "DSS": 2})
    found = verdicts(compare("--baseline", "hflip"))
    assert {row[:3] for row in found if "ida" in row[1]} == {
        ("unet", "ida", "hflip"),
        ("dss", "dss ida", "dss hflip"),
        ("all blocks", "ida", "hflip"),
    }


def test_a_block_without_its_baseline_is_said_and_not_pooled(compare, tmp_path):
    write(tmp_path, NETWORKS, without=[("DSS", "none")])
    found = compare()
    assert {block for block, *_ in verdicts(found)} == {"basnet", "unet", "2 of 3 blocks"}
    assert not found.lacking("The block dss has no single baseline none")
    assert "dss ida" in found.seeds


@pytest.mark.parametrize(
    ("networks", "across", "said"),
    [(NETWORKS, ["2 of 3 blocks"], "covers 2 of 3 blocks"), (["UNet", "DSS"], [], "is left out")],
)
def test_a_policy_that_some_blocks_lack_is_said(compare, tmp_path, networks, across, said):
    write(tmp_path, networks, without=[("DSS", "ida")])
    found = compare()
    assert [block for block, variant, *_ in verdicts(found) if variant == "ida"] == across
    assert not found.lacking(f"ida is missing from dss, so its verdict across blocks {said}")


def test_names_and_order_come_from_flags_or_a_file_and_leave_the_csv_files_alone(compare, tmp_path):
    write(tmp_path)
    flags = ["unet=U-Net", "ida=IDA (ours)", "none", "ecssd=Mine"]
    found = compare(*(f"--name={flag}" for flag in flags))
    lines = found.lines("scores")
    names = ["IDA (ours)", "none", "hflip"]
    assert [row[0] for row in lines] == ["Method", "*U-Net*", *names, "*dss*", *names]
    assert lines[0][1].startswith("Mine<br>")
    assert ["U-Net IDA (ours)", "unet ida"] in [row[:2] for row in found.lines("variants")]
    assert "unet ida" in found.seeds

    text = "\ufeffNames\r\nName;Label\r\nU-Net;UNET\r\n\r\nIDA (ours);ida\r\n;none\r\n"
    (tmp_path / "names.csv").write_text(text + "Mine;ecssd\r\nx;hflp\r\n", newline="")
    from_file = compare("--names", "names.csv")
    assert from_file.lines("scores") == lines
    assert "line 8: nothing is called 'hflp'. Did you mean 'hflip'?" in from_file.err
