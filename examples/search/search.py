"""Search hyperparameters with Optuna, by the validation score. After a kill, repeat the command.

python search.py --trials 20 experiment=quickstart
"""

import argparse
import shlex

import optuna
from optuna.trial import TrialState

import sodlab
from sodlab.errors import SodlabError

MONITOR, DIRECTION = "s_measure", "maximize"


def suggest(trial: optuna.Trial) -> None:
    """Draw a trial's settings, each under its key."""
    trial.suggest_float("optimizer.lr", 1e-4, 1e-2, log=True)
    trial.suggest_float("optimizer.weight_decay", 1e-5, 1e-1, log=True)
    trial.suggest_categorical("augment", ["none", "hflip"])


def as_overrides(settings: dict[str, object]) -> list[str]:
    """Write settings as `sodlab train` takes them."""
    return [f"{key}={value}" for key, value in settings.items()]


def main() -> None:
    """Run the trials that the database lacks, and print the best one."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--database", default="search.db")
    parser.add_argument("overrides", nargs="*", help="for every trial")
    arguments = parser.parse_intermixed_args()
    # Last, so that they hold. Without test sets, no test score can steer the search.
    fixed = [*arguments.overrides, f"monitor={MONITOR}", "test_sets=[]"]

    storage = f"sqlite:///{arguments.database}"
    study = optuna.create_study(
        storage=storage, study_name="search", direction=DIRECTION, load_if_exists=True
    )
    if study.user_attrs.get("overrides", fixed) != fixed and study.best_trials:
        parser.error(f"{arguments.database} has trials of other overrides. Give --database.")
    study.set_user_attr("overrides", fixed)

    done = [TrialState.COMPLETE, TrialState.FAIL]
    while len(study.get_trials(states=done)) < arguments.trials:
        # A trial that was killed is still running. With its settings, its run resumes.
        killed = study.get_trials(states=[TrialState.RUNNING])
        trial = optuna.Trial(study, killed[0]._trial_id) if killed else study.ask()
        suggest(trial)
        try:
            run = sodlab.train(*fixed, *as_overrides(trial.params))
        except SodlabError as error:
            if "NaN" not in str(error):
                raise
            study.tell(trial, state=TrialState.FAIL)
        else:
            if run.val_score is None:
                parser.error("A search needs a validation score. Set val_fraction.")
            trial.set_user_attr("run", str(run.path))
            study.tell(trial, run.val_score)

    if not study.best_trials:
        raise SystemExit("Every trial has diverged. Search lower learning rates.")
    print(f"Best val/{MONITOR}: {study.best_value:.4f}, in {study.best_trial.user_attrs['run']}")
    print(f"Best settings: {shlex.join(as_overrides(study.best_params))}")


if __name__ == "__main__":
    main()
