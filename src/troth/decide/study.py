"""The figures behind a profile, as plain records. All are measured on rows that fitted nothing."""

from pydantic import BaseModel, ConfigDict

FORMAT = 1


class Figures(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Estimate(Figures):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Bin(Figures):
    """The rows whose score lies in (low, high]: their mean score, and the share that is right."""

    low: float
    high: float
    rows: int
    score: float
    right: float


class Quality(Figures):
    """How well one score does. Lower is better for `ece`, `flex_ece` and `brier`.

    `accuracy` is the share of answers that are right and `mean_grade` their mean partial credit.
    `ece_noise` is the ECE that a perfectly calibrated score stays under 95 times in 100 at this
    size. The calibration errors are None for a score outside 0 to 1, and `auroc` is None when the
    labels are all alike.
    """

    rows: int
    accuracy: Estimate
    mean_grade: Estimate
    auroc: Estimate | None
    ece: Estimate | None = None
    flex_ece: Estimate | None = None
    brier: Estimate | None = None
    ece_noise: float | None = None
    bins: list[Bin] = []


class Point(Figures):
    """At this threshold, `share` of the rows are accepted and `error` of those are wrong."""

    threshold: float
    share: float
    error: float


class Tally(Figures):
    rows: int = 0
    wrong: int = 0


class Mistake(Figures):
    id: str | None
    path: str | None
    question: str | None
    text: str
    trust: float
    grade: float
    accepted: bool


class Finding(Figures):
    """What the labels say about whole answers, or about the fields that match `pattern`.

    `routes` and `curve` count the certifying rows; `before` and `after` all held-out rows.
    `at_threshold` bounds the chance that the least trusted accepted row is right (Venn-Abers).
    """

    pattern: str | None
    summary: str
    max_error: float
    confidence: float
    accept: float | None
    reject: float
    at_threshold: tuple[float, float] | None
    labels_needed: int | None
    signals: list[str]
    calibrator: str
    fitting_rows: int
    certifying_rows: int
    routes: dict[str, Tally]
    before: Quality | None
    after: Quality | None
    curve: list[Point]
    mistakes: list[Mistake]

    @property
    def share_accepted(self) -> float:
        return self.routes["accept"].rows / max(self.certifying_rows, 1)


class FilterFinding(Figures):
    """The claim filter: `kept` of the `claims` in the certifying answers pass it."""

    summary: str
    max_error: float
    above: float | None
    answers: int
    claims: int
    kept: int


class Cell(Figures):
    """One signal on the rows that share the values in `by`.

    `calibrated` is its Flex-ECE after a cross-validated fit to the grades. `best` marks the lowest
    Flex-ECE among the cells that share the last of the `by` values.
    """

    by: dict[str, str]
    signal: str
    quality: Quality
    calibrated: Estimate | None
    best: bool = False


class Study(Figures):
    """`counts` says what became of every report and label, and `notes` what a reader must know."""

    format: int = FORMAT
    summary: str
    profile: str | None = None
    pipeline: dict[str, object] = {}
    group: str | None = None
    answers: Finding | None = None
    fields: list[Finding] = []
    claim_filter: FilterFinding | None = None
    table: list[Cell] = []
    counts: dict[str, int] = {}
    notes: list[str] = []

    def to_json(self) -> str:
        return self.model_dump_json()

    def to_html(self) -> str:
        """One self-contained page."""
        from troth.views.calibration import render_study

        return render_study(self)
