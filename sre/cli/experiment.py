"""`sre run` and `sre demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sre.cli.evaluate import print_metrics
from sre.cli.options import AllowPipes, Backend, Config, Data, Jobs, Overrides, Scheduler, Work
from sre.io.atomic import scratch_folder

Out = Annotated[Path, Option("--out", help="A folder for the model, trials, scores and report.")]


def run(
    data: Data,
    out: Out,
    config: Config = None,
    overrides: Overrides = None,
    backend: Backend = None,
    work: Work = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Hold out some speakers, train on the rest, score and report."""
    from sre.training.experiment import run_experiment

    metrics = run_experiment(
        data,
        out,
        config=config,
        settings=overrides,
        backend=backend,
        work=work,
        jobs=jobs,
        scheduler=scheduler,
        allow_pipes=allow_pipes,
    )
    print_metrics(metrics)
    print(f"The model, trials, scores and report.html are in {out}")


def demo(out: Out = Path("demo"), jobs: Jobs = None) -> None:
    """See the whole path at work, on synthetic voices."""
    from sre.core.parallel import workers
    from sre.datasets.synthetic import write_voices

    print("The demo synthesises its voices: its figures say nothing about real speech.", flush=True)
    with scratch_folder() as folder, workers(jobs):
        write_voices(folder, speakers=50, sessions=3, cuts=2, seconds=3)
        run(str(folder), out, jobs=jobs)
