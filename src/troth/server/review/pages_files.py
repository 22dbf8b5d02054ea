"""Reports in by upload, and decisions out as a download."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response, StreamingResponse
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from troth import limits
from troth.errors import InputError
from troth.server.access import Reviewer
from troth.server.review.exporting import export_decisions
from troth.server.review.importing import import_reports
from troth.server.review.pages import Site

_ENDING = re.compile(r"(?:\.[A-Za-z]{1,9})?(?:\.gz)?$")


def add_routes(router: APIRouter, site: Site) -> None:
    @router.get("/files")
    def files(reviewer: Reviewer) -> Response:
        decided = sum(labels.total() for labels in site.store.lookup.labels().values())
        return site.page("files.html", reviewer, decided=decided)

    @router.post("/import", max_body_size=limits.UPLOAD_BYTES)
    async def upload(
        request: Request,
        reviewer: Reviewer,
        name: Annotated[str, Query(min_length=1, max_length=255)],
        audit: float = 0.0,
    ) -> dict[str, Any]:
        """The body is the file. Its name only labels the batch, and its ending the format."""
        with TemporaryDirectory() as folder:
            path = Path(folder, "upload" + "".join(_ENDING.findall(name)))
            with await run_in_threadpool(path.open, "wb") as file:
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
            try:
                result = await run_in_threadpool(import_reports, site.store, path, name, audit)
            except InputError as error:
                raise InputError(str(error).replace(str(path), name)) from None
        return {"message": " ".join([result.summary(), *result.warnings()]), "added": result.added}

    @router.get("/decisions.{ending}")
    def download(reviewer: Reviewer, ending: Literal["csv", "jsonl", "parquet"]) -> Response:
        file = TemporaryFile()  # noqa: SIM115 (it has no name, so a dropped call leaves no text)
        with TemporaryDirectory() as folder:
            export_decisions(site.store, path := Path(folder, f"decisions.{ending}"))
            with path.open("rb") as written:
                shutil.copyfileobj(written, file)
        file.seek(0)
        saving = {"Content-Disposition": f'attachment; filename="{path.name}"'}
        chunks, closing = iter(lambda: file.read(2**20), b""), BackgroundTask(file.close)
        return StreamingResponse(chunks, 200, saving, "application/octet-stream", closing)
