"""Draws docs/images/review.png from examples/answers.jsonl. It needs Chromium on PATH.

python -m scripts.review_screenshot
"""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.support.serving import serving

ROOT = Path(__file__).parent.parent
BOTTOM = "document.querySelector('main').getBoundingClientRect().bottom - 12"


def main() -> None:
    rows = (ROOT / "examples" / "answers.jsonl").read_text().splitlines()
    with TemporaryDirectory() as folder, serving(Path(folder), checker="full") as server:
        for row in rows:
            headers = {"Content-Type": "application/json"}
            server.http.post("/v1/check", content=row, headers=headers).raise_for_status()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(
                viewport={"width": 1040, "height": 1000}, device_scale_factor=1.5
            )
            page.goto(f"{server.url}/review/next?search=free-shipping")
            page.keyboard.type("jjc")
            page.get_by_label("Corrected claim 2").fill("Orders over $60 ship free.")
            shown = {"x": 0, "y": 0, "width": 1040, "height": page.evaluate(BOTTOM)}
            picture = Image.open(io.BytesIO(page.screenshot(clip=shown)))
    target = ROOT / "docs" / "images" / "review.png"
    target.parent.mkdir(exist_ok=True)
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(
        target, optimize=True
    )


if __name__ == "__main__":
    main()
