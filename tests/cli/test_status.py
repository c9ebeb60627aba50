import shutil

from sodlab.runs.folder import RunFolder


def test_each_run_has_its_state_progress_and_best_score(tiny_run, sodlab):
    changes = [
        {"status": "running", "updates": 2},
        {"status": "running", "updates": 4},
        {"status": "failed", "error": "OSError: [bold]full[/bold]"},
        {},
    ]
    copies = []
    for seed, change in enumerate(changes, 1):
        copies.append(
            RunFolder(shutil.copytree(tiny_run.path, tiny_run.path.parent / f"seed{seed}"))
        )
        copies[-1].update_record(**change)
    (copies[3].path / "run.json").write_text("{")
    with copies[0].locked():
        outcome = sodlab("status", tiny_run.path.parent)

    rows = [line.split() for line in outcome.out.splitlines()[2:7]]
    assert [row[:3] for row in rows] == [
        ["seed0", "finished", "8/8"],
        ["seed1", "running", "2/8"],
        ["seed2", "dead", "4/8"],
        ["seed3", "failed", "8/8"],
        ["seed4", "unreadable", "-"],
    ]
    assert rows[0][3:] == ["s_measure", f"{tiny_run.record().best['s_measure']:.4f}"]
    assert "seed3: OSError: [bold]full[/bold]" in outcome.out
    assert outcome.out.endswith("1 finished, 1 running, 1 dead, 1 failed, 1 unreadable\n")


def test_a_wrong_path_is_named(sodlab, tmp_path):
    assert "There is no folder nowhere" in sodlab("status", "nowhere").err
    assert "There is no run below" in sodlab("status", tmp_path).err
