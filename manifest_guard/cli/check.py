from typing import Annotated

import typer

from manifest_guard.cli.options import MANIFEST_HELP, FormatOption, PlainFormat


def check(
    manifests: Annotated[
        list[str] | None, typer.Argument(metavar="[MANIFEST]...", help=MANIFEST_HELP, show_default=False)
    ] = None,
    engine: Annotated[
        list[str] | None,
        typer.Option(metavar="E", help="An engine that reads the manifest; repeatable. Default: the writer and 2.0."),
    ] = None,
    format: FormatOption = PlainFormat.text,
) -> None:
    """Say whether each engine loads the manifest, and whether deferral will happen."""
    from manifest_guard.checking import run

    result = run.check(*manifests or (), engines=engine or ())
    if format is PlainFormat.json:
        from manifest_guard.report.check_json import check_json

        print(check_json(result), end="")
    else:
        from manifest_guard.report.check_text import check_lines
        from manifest_guard.report.terminal import show

        show(check_lines(result))
    raise typer.Exit(0 if result.ok else 1)
