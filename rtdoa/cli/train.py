from importlib.util import find_spec
from pathlib import Path

import click

from rtdoa.cli.options import PATH
from rtdoa.errors import RtdoaError


@click.command()
@click.argument("speech", type=PATH)
@click.option("--output", type=PATH, required=True, help="The model's folder. The same command resumes in it.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--effort", type=click.FloatRange(0.001, 100), default=1.0, help="Scales scenes and steps. 1 takes about an hour."
)
@click.option(
    "--only",
    type=click.Choice(["selector", "cnns", "examiner", "verifier"]),
    multiple=True,
    help="Train just this part, to run parts side by side. Repeatable.",
)
def train(speech: Path, output: Path, seed: int, effort: float, only: tuple[str, ...]) -> None:
    """Train networks for --model, in simulated rooms, on a folder of dry speech."""
    if not (find_spec("torch") and find_spec("onnx")):
        raise RtdoaError('Training needs torch and onnx. In the source folder, run: pip install ".[train]"')
    from rtdoa.lab.training import course

    course.train(speech, output, seed, effort, only)
    click.echo(f"Done. Use it with --model {output}", err=True)
