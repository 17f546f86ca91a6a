"""`swing explain`."""

from typing import TYPE_CHECKING

import click

from stream.cli.options import ADS, with_settings

if TYPE_CHECKING:
    from stream.settings import Settings


@click.command("explain")
@click.argument("files", nargs=-1)
@click.option("--request", "request_id", metavar="ID", help="The request to explain, when FILES are a log.")
@click.option("--query", help="A query to explain, in place of FILES.")
@click.option("--title", "titles", multiple=True, help="An ad's title, for --query. May be repeated.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each impression.")
@with_settings(
    model=("serve.model", "A model file."),
    ads=ADS,
    brokers=("kafka.brokers", "Take the model and the ads from this Kafka, as HOST:PORT."),
)
def command(
    files: tuple[str, ...],
    request_id: str | None,
    query: str | None,
    titles: tuple[str, ...],
    as_json: bool,
    settings: "Settings",
) -> None:
    """Say why the gate shows or withholds a request's ads.

    FILES is one impression as JSON (- for standard input), or with --request, any log that `swing replay` reads.
    Without a model, this shows the categories and each ad's Category Match Score.
    """
    if bool(files) == (query is not None) or (titles and files) or (request_id and not files):
        raise click.UsageError("Give a file with one impression, a log and --request, or --query and --title.")
    if len(files) > 1 and not request_id:
        raise click.UsageError("Name the request to explain with --request.")

    import msgspec

    from stream.events.catalogue import Catalogue
    from stream.serving import lookup
    from stream.serving.explanation import explain
    from stream.serving.sources import read_ads
    from stream.serving.wording import lines_of

    catalogue = Catalogue(bounded=False)
    version = lookup.version_to_explain(settings, catalogue)
    catalogue.add(read_ads(settings.serve.ads, settings) if settings.serve.ads else ())
    if request_id:
        requests = lookup.requests_in_log(files, request_id, settings, catalogue)
    elif files:
        requests = [lookup.request_in_file(files[0])]
    else:
        ads = [{"id": number, "title": title} for number, title in enumerate(titles, 1)]
        requests = [lookup.typed_request({"request_id": "1", "query": query, "ads": ads}, "the command line")]
    for request in requests:
        explanation = explain(request, version, catalogue)
        click.echo(msgspec.json.encode(explanation) if as_json else "\n".join(lines_of(explanation)))
