"""Says which column of a file holds which field of a row."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from troth.errors import InputError
from troth.io.chat import SOURCE_ROLES
from troth.io.records import Record, column_key, find_column
from troth.io.values import is_blank
from troth.report import Source

# The first that a row has is used: Troth's name, then those of ragas, deepeval and LangChain.
NAMES = {
    "id": ("id",),
    "answer": ("answer", "response", "actual_output", "output", "result"),
    "question": ("question", "user_input", "input", "query"),
    "sources": (
        "sources",
        "retrieved_contexts",
        "retrieval_context",
        "contexts",
        "context",
        "source_documents",
        "documents",
        "passages",
        "source",
    ),
    "messages": ("messages", "conversations"),
    "history": ("history", "chat_history"),
    "samples": ("samples",),
    "schema": ("schema",),
}
_KEYS = {column_key(name) for names in NAMES.values() for name in names}


@dataclass(frozen=True)
class Layout:
    """How to read rows.

    `columns` maps a field to the column that holds it, where that is not one of `NAMES`; a dotted
    name reaches into an object. `sources` are added to every row. `roles` are the turns of a chat
    that count as sources. `required` are the fields that the file must have.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    roles: Collection[str] = SOURCE_ROLES
    required: Collection[str] = ("answer", "sources")

    def __post_init__(self) -> None:
        for name in self.columns:
            if name not in NAMES:
                raise InputError(f"A row has no field {name!r}. Its fields: {', '.join(NAMES)}.")
        for role in self.roles:
            if role not in SOURCE_ROLES:
                raise InputError(f"{role!r} is not a source role: {', '.join(SOURCE_ROLES)}.")

    def expected(self) -> list[str]:
        return [*self.columns.values(), *(name for names in NAMES.values() for name in names)]

    def locate(self, record: Record) -> dict[str, tuple[str, ...]]:
        """The path to each field that the record has."""
        found = {
            name: path for name, column in self.columns.items() if (path := _path(record, column))
        }
        free = [
            column
            for column in record.values
            if column_key(column) in _KEYS and (column,) not in found.values()
        ]
        for name, known in NAMES.items():
            if name in self.columns:
                continue
            present = [column for one in known if (column := find_column(free, one))]
            keys = [column_key(column) for column in present[:2]]
            if keys == ["retrievalcontext", "context"] and is_blank(record.values[present[0]]):
                present.pop(0)  # deepeval writes both, and its users fill either
            if present:
                found[name] = (present[0],)
        return found

    def missing(self, record: Record) -> list[str]:
        """Fields that are required or were mapped, and that the record does not have."""
        found = self.locate(record)
        has = {*found, *(["sources"] if self.sources else [])}
        if "messages" in found or isinstance(record.get("user_input"), list):
            has |= {"answer", "question", "sources"}
        unmapped = [name for name in self.columns if name not in found]
        return unmapped + [name for name in self.required if name not in {*has, *unmapped}]


def _path(record: Record, column: str) -> tuple[str, ...]:
    if name := find_column(record.values, column):
        return (name,)
    path, value = [], record.values
    for part in column.split("."):
        if not isinstance(value, dict) or (name := find_column(value, part)) is None:
            return ()
        path.append(name)
        value = value[name]
    return tuple(path)
