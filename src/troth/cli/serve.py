"""`troth serve`: the HTTP API, the proxy and the review pages."""

from pathlib import Path
from typing import Annotated, Any

import typer

from troth.cli import decoding_options, memory_options, model_options, options, source_options
from troth.cli.groups import Group
from troth.cli.options import flag
from troth.errors import InputError, import_extra

_NEEDS = ("fastapi", "uvicorn", "sqlalchemy", "prometheus_client", "standardwebhooks")


def _proxy_flags(
    upstream: Annotated[
        str | None,
        flag("URL", "Be a proxy for this OpenAI-compatible server: http://localhost:8080/v1."),
    ] = None,
    on_doubt: Annotated[
        str,
        flag(
            "POLICY",
            "For an answer that is not accepted: annotate (default), repair, block or hold.",
        ),
    ] = "annotate",
    passes: Annotated[
        str | None,
        flag(
            "KINDS",
            "What goes by unchecked, or none. Default: tool-calls,small-talk,no-sources.",
            "--pass",
        ),
    ] = None,
    by_sentence: Annotated[
        bool,
        typer.Option("--by-sentence", help="Stream each sentence once it is checked. Uncertified."),
    ] = False,
    full_report: Annotated[
        bool,
        typer.Option(
            "--full-report", help="Show clients whole reports, with blocked text and system prompt."
        ),
    ] = False,
    block_message: Annotated[str | None, flag("TEXT", "Sent for a blocked answer.")] = None,
    hold_message: Annotated[str | None, flag("TEXT", "Sent for a held answer.")] = None,
    webhook: Annotated[
        str | None, flag("URL", "Post here what reviewers make of held answers.")
    ] = None,
) -> dict[str, Any]:
    return locals() | {"on_doubt": on_doubt.lower(), "passes": _names(passes)}


def _ask_flags(
    system: Annotated[str | None, flag("TEXT", "Your own instructions to --model.")] = None,
    draft: Annotated[str | None, flag("METHOD", "For /v1/ask, as in `troth ask`.")] = None,
    candidates: Annotated[int | None, flag("N", "For /v1/ask, as in `troth ask`.")] = None,
    revise: Annotated[list[str] | None, flag("METHODS", "For /v1/ask, as in `troth ask`.")] = None,
    cove: Annotated[str | None, flag("VARIANT", "For /v1/ask, as in `troth ask`.")] = None,
    passages: Annotated[int | None, flag("N", "For /v1/ask, as in `troth ask`.")] = None,
    protect: Annotated[
        list[str] | None, flag("REGEX", "Text that is never edited. Repeat for more.")
    ] = None,
    max_tokens: Annotated[int | None, flag("N", "A cap on each reply of --model.")] = None,
) -> dict[str, Any]:
    return locals()


def command(
    *,
    host: Annotated[
        str, flag("ADDRESS", "Where to listen. Beyond the default, 127.0.0.1, it needs tokens.")
    ] = "127.0.0.1",
    port: Annotated[int, flag("N", "Default: 8000. 0 takes a free one.", min=0, max=65535)] = 8000,
    allow_host: Annotated[
        list[str] | None, flag("NAME", "A DNS name that this server goes by. Repeat for more.")
    ] = None,
    data: Annotated[
        Path,
        flag("DIR", "Keep reports here, in SQLite. Default: troth-data.", envvar="TROTH_DATA"),
    ] = Path("troth-data"),
    db: Annotated[
        str | None,
        flag("URL", "Keep them in PostgreSQL, for servers to share.", envvar="TROTH_DB"),
    ] = None,
    audit: Annotated[
        float | None,
        flag("SHARE", "Of all answers, queued as audits. Default: 0.05.", callback=options.share),
    ] = None,
    keep_days: Annotated[float | None, flag("DAYS", "Erase texts that are older.")] = None,
    no_text: options.NoText = False,
    proxy: Annotated[dict[str, Any], Group(_proxy_flags)],
    source_roles: Annotated[
        str | None,
        flag(
            "ROLES", "The turns of a chat that count as sources. The proxy's default: system,tool."
        ),
    ] = None,
    checker: Annotated[str, flag("NAME", "As in `troth check`. Default: full.")] = "full",
    profile: options.ProfileFile = None,
    index: source_options.Index = None,
    rerank: source_options.Rerank = False,
    model: model_options.ModelName = None,
    base_url: model_options.BaseUrl = None,
    signal: Annotated[
        list[str] | None, flag("NAMES", "For /v1/score and /v1/ask, as in `troth score`.")
    ] = None,
    samples: Annotated[int | None, flag("N", "Samples to draw for those. Default: 5.")] = None,
    asking: Annotated[dict[str, Any], Group(_ask_flags)],
    decoding: Annotated[dict[str, Any], Group(decoding_options.flags)],
    remembering: Annotated[dict[str, Any], Group(memory_options.flags)],
    max_calls: Annotated[int | None, flag("N", "Calls to --model for one request.", min=0)] = None,
    concurrency: model_options.Concurrency = None,
    timeout: model_options.Timeout = None,
    deadline: Annotated[
        float | None, flag("SECONDS", "A check that takes longer is unchecked. Default: 60.")
    ] = None,
    max_body: Annotated[
        int | None, flag("BYTES", "A larger request gets 413. Default: 10485760.", min=1)
    ] = None,
    max_requests: Annotated[
        int | None, flag("N", "Requests at once; one more gets 429. Default: 64.", min=1)
    ] = None,
) -> None:
    """Serve the HTTP API and the review pages, and check a chatbot's answers as its proxy.

    Secrets come from the environment: TROTH_CLIENT_TOKENS=TOKEN,...
    TROTH_REVIEWER_TOKENS=NAME=TOKEN,... TROTH_UPSTREAM_KEY and TROTH_WEBHOOK_SECRET.

    \b
    Examples:
      troth serve
      troth serve --upstream https://api.openai.com/v1 --on-doubt block
      troth serve --upstream http://localhost:8080/v1 --index corpus --on-doubt hold
      troth serve --host 0.0.0.0 --allow-host troth.example.com --db postgresql:///troth
    """
    for module in _NEEDS:
        import_extra(module, "server")
    from troth.server.running import serve
    from troth.server.settings import Settings, secrets_from

    if concurrency is not None and model is None:
        raise InputError("--concurrency needs --model NAME. To limit requests, use --max-requests.")
    chosen = {
        "host": host,
        "port": port,
        "allow_hosts": allow_host,
        "data": data,
        "db": db,
        "audit": audit,
        "keep_days": keep_days,
        "no_text": no_text,
        "source_roles": _names(source_roles),
        "checker": checker,
        "profile": profile,
        "index": source_options.build_retriever(index, rerank),
        "model": model_options.build_model(
            model, base_url=base_url, concurrency=concurrency, timeout=timeout
        ),
        "signals": signal,
        "samples": samples,
        "asking": _given(asking | decoding | remembering),
        "max_calls": max_calls,
        "deadline": deadline,
        "max_body": max_body,
        "max_requests": max_requests,
    }
    serve(Settings(**_given(chosen | proxy), **secrets_from()))


def _names(listed: str | None) -> list[str] | None:
    names = None if listed is None else listed.lower().replace(",", " ").split()
    return [] if names == ["none"] else names


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}
