"""The leaf paper's six trainers and ours, with both kernels, as a Markdown table."""

from pathlib import Path

import click

from host.workloads.data_sets import data_set
from host.workloads.leaves import claims, experiments


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Without it, leaves are rendered.")
@click.option("--repeats", default=10, help="Images, or random halvings of a classic set.")
def main(data: Path | None, repeats: int) -> None:
    coffee = data_set(data, "coffee_leaves")
    scenes = (
        claims.coffee_scenes(coffee) if coffee else [experiments.render_leaf(seed) for seed in range(repeats)]
    )
    sets = {
        "leaves, 2 classes": [
            experiments.pixel_split(claims.two_classes(scene)) for scene in scenes[:repeats]
        ],
        "leaves, 3 classes": [experiments.pixel_split(scene) for scene in scenes if scene.truth.max() == 2][
            :repeats
        ],
        "breast cancer": experiments.classic_splits("breast_cancer", repeats),
        "iris": experiments.classic_splits("iris", repeats),
    }
    experiments.score(sets["iris"][:1], "standard", False)
    for kind in "gaussian", "polynomial":
        click.echo(f"\n{kind}: accuracy %, vectors, last fit in ms, whole training in ms\n")
        click.echo(f"| trainer | {' | '.join(sets)} |\n|{'---|' * (len(sets) + 1)}")
        for method, swarm in [*experiments.VARIANTS, ("reduced", False)]:
            scores = (experiments.score(splits, method, swarm, kind) for splits in sets.values())
            cells = (
                f"{100 * s.accuracy:.1f}, {s.vectors:.0f}, {1e3 * s.fit_seconds:.1f}, {1e3 * s.training_seconds:.0f}"
                for s in scores
            )
            click.echo(f"| {method}{' + swarm' * swarm} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
