import click


@click.command()
def devices() -> None:
    """List the audio devices that have inputs."""
    from rtdoa.audio.devices import device_table, list_devices

    if found := list_devices():
        click.echo(device_table(found))
    else:
        click.echo("No input device was found. Connect the array and start its driver.", err=True)
