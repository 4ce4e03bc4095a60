"""The fingertip paper's sweeps and comparisons at length, as a Markdown table."""

from dataclasses import replace

import click
import numpy as np

from host.workloads.fingertips import experiments
from host.workloads.fingertips.objectives import PAPER
from host.workloads.targets import Target


def show(name: str, trial: experiments.Trial) -> None:
    by_hand = trial.errors.mean(1)
    error = f"{trial.mean:.2f} ± {by_hand.std(ddof=1) / np.sqrt(len(by_hand)):.2f}"
    click.echo(f"| {name} | {error} | {np.median(trial.errors):.2f} | {1000 * trial.cpu_seconds:.1f} |")


@click.command(help=__doc__)
@click.option("--hands", "count", default=30)
@click.option("--seeds", default=5)
def main(count: int, seeds: int) -> None:
    hands = experiments.rendered_hands(count)
    solvers = {
        "ours": experiments.best(),
        "ours, float": experiments.best(Target(fixed=False)),
        "published": experiments.published(),
        "published, float": experiments.published(target=Target(fixed=False)),
        "published, 400 generations": experiments.published(replace(PAPER, generations=400)),
        "published, 15 and 4 as true variances": experiments.published(
            replace(PAPER, max_spread=15**0.5, min_spread=2)
        ),
        "published, palm and wrist searched": experiments.published(replace(PAPER, whole_hand=True)),
    }
    for name in "nsga2", "mocell":
        solvers[f"{name}, mutation by individual"] = experiments.rival(name)
        solvers[f"{name}, mutation by gene"] = experiments.rival(name, per_gene=True)
    click.echo("| solver | mean error, px | median | host CPU, ms |\n|---|---|---|---|")
    for name, solver in solvers.items():
        solver(hands[0][0], 1, 0)
        show(name, experiments.trial(solver, hands, seeds))
    for name in "ours", "published":
        show(
            f"{name}, with forearms",
            experiments.trial(solvers[name], experiments.rendered_hands(count, True), seeds),
        )
    for parameter, values in experiments.SWEEPS.items():
        trials = experiments.sweep(parameter, hands, seeds)
        for value, trial in zip(values, trials, strict=True):
            show(f"{parameter} = {value}", trial)
        click.echo(
            f"| {parameter} | knee: {experiments.is_knee(trials)} | minimum: {experiments.is_minimum(trials)} | |"
        )


if __name__ == "__main__":
    main()
