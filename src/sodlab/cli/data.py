"""`sodlab data`."""

import typer

app = typer.Typer()
