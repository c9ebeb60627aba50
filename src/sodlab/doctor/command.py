"""Running every check of `sodlab doctor`, and printing each as it ends."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from sodlab.config.settings import Settings
from sodlab.console import show
from sodlab.doctor.driver import check_driver, count_gpus
from sodlab.doctor.loaders import check_cores, check_shared_memory
from sodlab.doctor.networks import NETWORKS, check_network, small_module
from sodlab.doctor.outcome import Outcome, Status
from sodlab.doctor.presets import check_presets, check_set, chosen_sets
from sodlab.doctor.storage import check_locks, check_space
from sodlab.doctor.tracking import check_wandb
from sodlab.errors import SodlabError, first_line, lines_of
from sodlab.training.hardware import choose_device, choose_precision

Check = Callable[[], Outcome]


def check_machine(settings: Settings, overrides: Sequence[str], *, online: bool) -> None:
    """Print the outcome of each check, and raise an error at the end if any has failed."""
    statuses = {"driver": _run("driver", partial(check_driver, settings))}
    checks = _device_checks(settings, has_driver=statuses["driver"] != "FAILED")
    checks["output space"] = partial(check_space, settings.output_root, "output_root")
    checks["output locks"] = partial(check_locks, settings.output_root, "output_root")
    if settings.cache_root:
        checks["cache space"] = partial(check_space, settings.cache_root, "cache_root")
        checks["cache locks"] = partial(check_locks, settings.cache_root, "cache_root")
    checks["data presets"] = partial(check_presets, settings)
    for key, dataset in chosen_sets(settings, overrides).items():
        checks[key] = partial(check_set, key, dataset)
    checks["W&B"] = partial(check_wandb, settings, online=online)
    statuses |= {name: _run(name, check) for name, check in checks.items()}

    if failed := [name for name, status in statuses.items() if status == "FAILED"]:
        raise SodlabError(f"These checks failed: {', '.join(failed)}. Their remedies are above.")
    counts = Counter(statuses.values())
    show(
        "",
        f"Nothing failed. Passed: {counts['ok']}. Warnings: {counts['warning']}. "
        f"Skipped: {counts['skipped']}.",
    )


def _device_checks(settings: Settings, *, has_driver: bool) -> dict[str, Check]:
    if not has_driver:
        skip = partial(Outcome, "skipped", "The driver comes first.")
        return dict.fromkeys([*NETWORKS, "cores", "shared memory"], skip)
    device = choose_device(settings.trainer.accelerator)
    gpus = count_gpus(device)

    def check(network: str) -> Outcome:
        chosen = choose_precision(settings.trainer.precision, device)
        return check_network(small_module(network), device, [*dict.fromkeys(["32-true", chosen])])

    checks: dict[str, Check] = {network: partial(check, network) for network in NETWORKS}
    checks["cores"] = partial(check_cores, gpus)
    checks["shared memory"] = partial(check_shared_memory, settings, gpus)
    return checks


def _run(name: str, check: Check) -> Status:
    """Print a check's outcome. No error of one check keeps the others from running."""
    status: Status = "FAILED"
    try:
        status, message = check()
        lines = [message]
    except SodlabError as error:
        lines = lines_of(error)
    except OSError as error:
        lines = [*lines_of(error), "Check that the path is there, and that you may read it."]
    except Exception as error:  # a broken library or driver can raise anything
        lines = [
            f"{type(error).__name__}: {first_line(error)}.",
            "`pip check` finds packages that do not fit, and `nvidia-smi` a faulty driver.",
        ]
    lead = f"{status:9}{name:14} "
    show(lead + lines[0], *(" " * len(lead) + line for line in lines[1:]))
    return status
