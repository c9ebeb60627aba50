"""Lightning's callbacks, Trainer arguments and schedulers, in real runs."""

import csv
import inspect
import random
import signal

import pytest
import timm.optim
import torch
from pytorch_lightning import Trainer

from sodlab import results
from sodlab.config.assembly import build_module, component, stored_config
from sodlab.config.identity import identity_hash
from sodlab.config.trainer import OWNED, TrainerSettings
from sodlab.config.user_code import user_code
from sodlab.engine.trained import load_trained
from sodlab.errors import SodlabError
from sodlab.runs.finished import validation_score
from sodlab.runs.folder import runs_below
from sodlab.training import SaliencyModule
from tests.probes import PROBED
from tests.sampled import sampled
from tests.tiny import history, load, overrides, same_weights, tiny_settings, train_tiny
from tests.training.own_loggers import RECORDER, calls_in

pytestmark = pytest.mark.usefixtures("trusting")

COUNTER = "+callbacks.counter={_target_:tests.training.own_callbacks.Counter}"
HALVING = "+callbacks.halving={_target_:tests.training.own_callbacks.Halving}"
JITTER = "+callbacks.jitter={_target_:tests.training.own_callbacks.Jitter}"
IN_MODULE = "module._target_=tests.training.own_callbacks.AveragingModule"
EMA = ("callbacks=[ema]", "callbacks.ema.decay=0.5")
# No epoch counts as a gain after the first, so the rate falls after the second and the third, and
# the fourth is the last.
ALL = (
    *(PROBED, "epochs=6", "trainer.checkpoint_minutes=0", COUNTER),
    *("callbacks=[ema,early_stopping]", "callbacks.ema.decay=0.5"),
    *("callbacks.early_stopping.min_delta=1", "scheduler=plateau", "scheduler.patience=0"),
    *("+scheduler.threshold=10", "optimizer.lr=0.001"),
)


def hash_of(*changes):
    return identity_hash(tiny_settings("outputs", *changes), "data", None)


def validated_again(run, which, root):
    """Return the validation score of a run that starts from a checkpoint, and cannot learn."""
    frozen = ("module._target_=tests.probes.FrozenModule", "epochs=1", "test_sets=[]")
    return history(train_tiny(root, *frozen, f"init_from={run.checkpoint_file(which)}"))[0]


@pytest.mark.slow
@pytest.mark.parametrize("changes", sampled([[IN_MODULE], [HALVING], [*EMA]], 0, 1))
def test_the_tested_weights_are_the_validated_ones(changes, tiny_run, tmp_path):
    run = train_tiny(tmp_path, *changes)
    rows = history(run)
    assert [row["train/loss"] for row in rows] == [row["train/loss"] for row in history(tiny_run)]
    assert rows[-1]["val/mae"] != history(tiny_run)[-1]["val/mae"]
    for which, row in [("best", rows[load(run, "best")["epoch"]]), ("last", rows[-1])]:
        assert validated_again(run, which, tmp_path)["val/mae"] == row["val/mae"]
    assert not load(run, "best").keys() & {"optimizer_states", "current_model_state"}


@pytest.mark.slow
def test_a_validation_between_two_updates_keeps_its_own_norms(tmp_path, monkeypatch):
    best = {}

    def note(module):
        module.validation_metrics.reset()
        module.log("val/s_measure", [0.1, 0.2, 0.9, 0.3][module.trainer.fit_loop.batch_idx])
        if module.trainer.fit_loop.batch_idx == 2:
            best.update({name: value.clone() for name, value in module.state_dict().items()})

    monkeypatch.setattr(SaliencyModule, "on_validation_epoch_end", note)
    often = ("+trainer.val_check_interval=1", "trainer.accumulate_grad_batches=2")
    run = train_tiny(tmp_path, *often, "epochs=1", "test_sets=[]")
    torch.testing.assert_close(load(run, "best")["state_dict"], best, rtol=0, atol=0)


@pytest.mark.slow
def test_an_average_leaves_a_table_of_indices_as_it_is(tmp_path):
    indexed = "module._target_=tests.training.own_callbacks.IndexedModule"
    average = ("callbacks=[ema]", "callbacks.ema.decay=0.9")
    run = train_tiny(tmp_path, indexed, *average, "epochs=1", "test_sets=[]")
    assert history(run)[0]["wrong_indices"] == 0


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_callbacks_draws_follow_the_seed_and_survive_a_resume(tmp_path, monkeypatch):
    changes = (PROBED, "test_sets=[]", JITTER, "+callbacks.jitter.scale=0.01")
    whole = train_tiny(tmp_path / "whole", *changes)
    for moment in ("0 validation", "1 1"):
        with monkeypatch.context() as patch:
            patch.setenv("PROBE", f"terminate {moment}")
            with pytest.raises(SystemExit):
                train_tiny(tmp_path, *changes)
    assert same_weights(train_tiny(tmp_path, *changes), whole)


@pytest.mark.slow
def test_an_observers_draws_leave_dropout_alone(tmp_path):
    plain = (PROBED, "test_sets=[]", "max_updates=2")
    observer = (JITTER, "+callbacks.jitter.scale=0", "+callbacks.jitter.observes_only=true")
    observed = train_tiny(tmp_path / "observed", *plain, *observer)
    assert same_weights(observed, train_tiny(tmp_path, *plain))


@pytest.mark.exhaustive
@pytest.mark.slow
def test_an_early_stop_is_recorded_as_it_happened(shared_run, sodlab):
    run = shared_run(*ALL)
    record = run.record()
    assert (record.status, record.updates, record.total_updates) == ("finished", 16, 24)
    assert record.stopped_by == "early stopping on val/s_measure"
    assert [row["lr"] for row in history(run)] == pytest.approx([1e-3, 1e-3, 1e-4, 1e-5])
    assert load(run, "best")["counted"] == load(run, "best")["global_step"]
    status = sodlab("status", run.path).out
    assert ("16/24" in status, "early stopping on val/s_measure" in status) == (True, True)
    assert "has had only" not in sodlab("export", run.path, "--out", "model").err


def moments(seed):
    """Return a few moments at which to kill a run of `ALL`, in the order in which they come."""
    draw = random.Random(seed)
    points = [(epoch, point) for epoch in range(4) for point in (0, 1, 2, 3, "validation")]
    chosen = [points[at] for at in sorted(draw.sample(range(4, len(points)), 3))]
    return [*(f"kill {epoch} {point}" for epoch, point in chosen), "kill at end"]


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "changes"),
    [
        *((seed, []) for seed in range(4)),
        (4, ["trainer.devices=2"]),
        (5, ["+trainer.val_check_interval=3", "callbacks.early_stopping.patience=3"]),
        (6, ["+trainer.min_epochs=4", "callbacks.early_stopping.patience=1"]),
    ],
)
def test_kills_change_nothing(seed, changes, sodlab, tmp_path, monkeypatch):
    command = ("train", *overrides(*ALL, *changes, RECORDER, "trainer.log_every_n_steps=1"))
    assert sodlab(*command, "output_root=whole").status == 0
    for moment in moments(seed):
        with monkeypatch.context() as patch:
            patch.setenv("PROBE", moment)
            assert sodlab(*command).status == 1
    assert sodlab(*command).status == 0
    (whole,), (run,) = runs_below(tmp_path / "whole"), runs_below(tmp_path / "outputs")
    assert same_weights(run, whole)
    assert same_weights(run, whole, "best")
    assert history(run) == history(whole)
    logged = [{tuple(point) for point in calls_in(folder, "point")} for folder in (run, whole)]
    assert logged[0] == logged[1]
    steps = {step for name, step, _ in logged[0] if name == "train/batch_loss"}
    assert steps == {*range(1, run.record().updates + 1)}
    assert run.record().stopped_by == whole.record().stopped_by
    assert run.record().stopped_by


@pytest.mark.exhaustive
@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "arguments", "rates"),
    [
        ("StepLR", ["step_size=1", "gamma=0.5"], [1e-3, 5e-4, 2.5e-4]),
        ("StepLR", ["step_size=3", "gamma=0.5", "interval=step"], [5e-4, 2.5e-4, 1.25e-4]),
        ("MultiStepLR", ["milestones=[2]"], [1e-3, 1e-3, 1e-4]),
    ],
)
def test_a_scheduler_of_torchs_resumes(kind, arguments, rates, tmp_path, monkeypatch):
    chosen = ("scheduler=constant", f"scheduler._target_=torch.optim.lr_scheduler.{kind}")
    run = (
        PROBED,
        "epochs=3",
        "test_sets=[]",
        "optimizer.lr=0.001",
        *chosen,
        *(f"+scheduler.{a}" for a in arguments),
    )
    for moment in ("0 1", "0 validation"):
        with monkeypatch.context() as patch:
            patch.setenv("PROBE", f"terminate {moment}")
            with pytest.raises(SystemExit):
                train_tiny(tmp_path, *run)
    finished = train_tiny(tmp_path, *run)
    assert [row["lr"] for row in history(finished)] == pytest.approx(rates)
    load_trained(finished.path)


@pytest.mark.slow
def test_an_epoch_without_validation_has_no_scores(tmp_path):
    sparse = ("+trainer.check_val_every_n_epoch=2", "+trainer.num_sanity_val_steps=1")
    run = train_tiny(tmp_path, *sparse, "epochs=3")
    with run.history_file.open(newline="") as file:
        assert [bool(row["val/mae"]) for row in csv.DictReader(file)] == [False, True, False]
    assert load(run, "best")["epoch"] == 1
    assert validation_score(run, "s_measure", "last") is None
    with pytest.raises(SodlabError, match="before its first validation"):
        train_tiny(tmp_path, *sparse, "epochs=1")


@pytest.mark.exhaustive
@pytest.mark.slow
def test_only_a_validated_epoch_or_the_last_is_saved_and_a_resume_repeats_the_others(
    tmp_path, monkeypatch, request
):
    # A job in the background inherits an ignored SIGINT, and sodlab leaves it so.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    sparse = (PROBED, "+trainer.check_val_every_n_epoch=2", "epochs=5", "test_sets=[]")
    whole = train_tiny(tmp_path / "whole", *sparse)
    with monkeypatch.context() as patch:
        patch.setenv("PROBE", "interrupt_twice 3 1")
        with pytest.raises(SystemExit):
            train_tiny(tmp_path / "broken", *sparse)
    (broken,) = runs_below(tmp_path / "broken")
    assert (len(history(broken)), load(broken, "last")["global_step"]) == (3, 8)
    resumed = train_tiny(tmp_path / "broken", *sparse)
    assert load(resumed, "last")["global_step"] == 20
    assert same_weights(resumed, whole)
    assert history(resumed) == history(whole)


@pytest.mark.slow
def test_a_state_that_could_not_be_resumed_is_refused(tmp_path):
    with pytest.raises(SodlabError, match="state of Counter cannot be read back"):
        train_tiny(tmp_path, COUNTER, "+callbacks.counter.as_array=true")


def test_only_what_can_change_the_weights_enters_the_hash():
    observing = (COUNTER, "+callbacks.counter.observes_only=true", "callbacks=[lr_monitor]")
    assert (
        hash_of(*observing, "+trainer.detect_anomaly=true", "+trainer.min_steps=null") == hash_of()
    )
    assert not user_code(stored_config(tiny_settings("outputs", *observing)))
    assert user_code(stored_config(tiny_settings("outputs", COUNTER)))
    stopping = "callbacks=[early_stopping]"
    deciding = [
        *(
            [],
            [COUNTER],
            EMA,
            EMA[:1],
            [stopping],
            [stopping, "+callbacks.early_stopping.mode=min"],
        ),
        *(["+trainer.val_check_interval=2"], ["debug=anomaly"], ["scheduler=plateau"]),
        ["scheduler=plateau", "+scheduler.frequency=2"],
    ]
    assert len({hash_of(*changes) for changes in deciding}) == len(deciding)
    assert hash_of("callbacks=[ema,early_stopping]") == hash_of("callbacks=[early_stopping,ema]")


def test_a_default_that_is_spelt_out_changes_no_hash():
    plain = (COUNTER, "scheduler=plateau")
    trainer = ("val_check_interval=1.0", "limit_val_batches=1.0", "gradient_clip_algorithm=norm")
    defaults = (
        *(f"+trainer.{argument}" for argument in trainer),
        *("+scheduler.interval=epoch", "+scheduler.frequency=1"),
        "+callbacks.counter.observes_only=false",
    )
    assert hash_of(*plain, *defaults) == hash_of(*plain)
    assert hash_of("+trainer.val_check_interval=1") != hash_of()


def test_a_subclass_of_early_stopping_follows_the_direction_too():
    node = "{_target_:tests.training.own_callbacks.PatientStopping,monitor:val/s_measure}"
    config = stored_config(tiny_settings("outputs", f"+callbacks.stop={node}"))
    assert config["callbacks"]["stop"]["mode"] == "max"


@pytest.mark.slow
def test_a_scheduler_that_would_undo_the_backbones_rate_is_refused():
    def configure(rate):
        settings = tiny_settings(
            "outputs",
            *("scheduler=constant", "scheduler._target_=torch.optim.lr_scheduler.OneCycleLR"),
            *("+scheduler.total_steps=8", f"+scheduler.max_lr={rate}"),
            "module.backbone_lr_scale=0.1",
        )
        return build_module(settings, fetch_weights=False).configure_optimizers()

    groups = configure("[0.1,0.01]")["optimizer"].param_groups
    assert [group["max_lr"] for group in groups] == [0.1, 0.01]
    with pytest.raises(SodlabError, match="backbone_lr_scale would change nothing"):
        configure("0.1")


@pytest.mark.slow
def test_an_interval_beyond_the_epoch_is_refused(tmp_path):
    with pytest.raises(SodlabError, match="an epoch has 4 batches"):
        train_tiny(tmp_path, "+trainer.val_check_interval=5", "test_sets=[]")


@pytest.mark.parametrize(("score", "mode"), [("s_measure", "max"), ("mae", "min")])
def test_what_monitors_a_score_follows_its_direction(score, mode):
    changes = (f"monitor={score}", "callbacks=[early_stopping]", "scheduler=plateau")
    config = stored_config(tiny_settings("outputs", *changes))
    assert config["callbacks"]["early_stopping"]["mode"] == config["scheduler"]["mode"] == mode


def test_every_argument_of_the_trainer_is_taken_or_has_a_key_to_use():
    taken = TrainerSettings.model_fields.keys() - {"compile", "checkpoint_minutes", "tf32"}
    assert taken | OWNED.keys() == inspect.signature(Trainer).parameters.keys()


SWA = "_target_:lightning.pytorch.callbacks.StochasticWeightAveraging,swa_lrs:0.1"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["+trainer.max_epochs=3"], "Use epochs"),
        (["+trainer.min_epoch=3"], "Did you mean 'min_epochs'"),
        (["+trainer.overfit_batches=1"], "debug=overfit"),
        ([f"+callbacks.swa={{{SWA}}}"], r"Use pytorch_lightning\.callbacks\.WeightAveraging"),
        ([*EMA, "+callbacks.ema.observes_only=true"], "changes the weights"),
        (["scheduler=plateau", "val_fraction=0", "checkpoint=last"], "nothing is validated"),
        (
            ["callbacks=[early_stopping]", "callbacks.early_stopping.monitor=val/mea"],
            "no score 'mea'",
        ),
        (["scheduler=plateau", "+scheduler.interval=step"], "steps after an epoch"),
        (["+callbacks.x={_target_:pytorch_lightning.callbacks.BackboneFinetuning}"], "freeze"),
        # Or loading a stranger's model would build them.
        (["loss.terms.bce._target_=pytorch_lightning.loggers.CSVLogger"], "not part of sodlab"),
        (["+callbacks.x={_target_:pytorch_lightning.Trainer}"], "not a usable Callback"),
        (["optimizer._target_=timm.optim.OptimInfo"], "There is no class"),
    ],
)
def test_what_cannot_be_right_is_refused(changes, message):
    with pytest.raises(SodlabError, match=message):
        stored_config(tiny_settings("outputs", *changes))


def optimizers_of(library):
    members = sorted(vars(library).items())
    kinds = (n for n, c in members if isinstance(c, type) and issubclass(c, torch.optim.Optimizer))
    return [f"{library.__name__}.{name}" for name in kinds if name != "Optimizer"]


def test_every_optimizer_of_torch_and_timm_can_be_named():
    settings = tiny_settings("outputs")
    for target in [*optimizers_of(torch.optim), *optimizers_of(timm.optim)]:
        if target != "timm.optim.Lookahead":  # which wraps another
            chosen = settings.model_copy(update={"optimizer": {"_target_": target, "lr": 0.01}})
            assert component(chosen, "optimizer").arguments == {"lr": 0.01}


@pytest.mark.slow
def test_an_optimizer_of_timms_gets_the_configs_arguments():
    settings = tiny_settings("outputs", "optimizer._target_=timm.optim.Lion", "optimizer.lr=0.5")
    optimizer = build_module(settings, fetch_weights=False).configure_optimizers()["optimizer"]
    assert (type(optimizer), optimizer.defaults["lr"]) == (timm.optim.Lion, 0.5)


@pytest.mark.slow
def test_debug_runs_never_count_as_results(sodlab, tiny_run, tmp_path):
    assert sodlab("train", *overrides("debug=fast", "study=quickstart")).status == 0
    (debug,) = set(runs_below(tmp_path / "outputs")) - {tiny_run}
    assert (debug.record().updates, debug.result_file("synthetic_clean").exists()) == (2, True)
    assert list(results(tmp_path / "outputs")["path"].map(str)) == [str(tiny_run.path)]
    assert "debug run" in sodlab("compare", debug.path).err
    assert "debug run" in sodlab("export", debug.path, "--out", "model").err


@pytest.mark.exhaustive
@pytest.mark.slow
def test_overfitting_validates_on_the_batch_that_it_trains_on(tmp_path):
    changes = ("debug=overfit", "epochs=12", "optimizer.lr=0.02", "scheduler=constant")
    rows = history(train_tiny(tmp_path, *changes, "test_sets=[]"))
    assert [row["updates"] for row in rows] == [*range(1, 13)]
    assert rows[-1]["train/loss"] < 0.7 * rows[0]["train/loss"]
