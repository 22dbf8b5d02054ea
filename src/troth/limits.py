"""Every limit on input. Past one, Troth refuses at once; it never truncates."""

from troth.errors import LimitError

ANSWER_CHARS = 200_000
QUESTION_CHARS = 200_000
SOURCE_CHARS = 20_000_000  # all of one row's sources together
SOURCES = 50_000  # in one row
QUOTATIONS = 1_000  # in one answer; past it they are not audited, and the answer is not accepted
CITED_SETS = 200  # distinct sets of cited sources checked for one answer; the rest are unchecked
HTML_DEPTH = 2_000  # elements open at once in a page that is read as a document
JSON_DEPTH = 100
PATH_CHARS = 20_000_000  # the JSON Pointers of all of one answer's fields together
NUMBER_DIGITS = 4_000  # in a whole number; Python itself stops at 4,300
LINE_BYTES = 128 * 2**20  # one row of a file, after decompression
TABLE_BYTES = 2 * 2**30  # a file that has to be read whole
COLUMNS = 20_000  # in a CSV file or a sheet
SHEET_CELLS = 50_000_000  # from A1 to a sheet's last filled row and column
CELL_SYNTAX = 1_000_000  # characters outside quotes, in a cell that holds a Python list
SAMPLES = 1_000  # other answers to one question
SCHEMA_CHARS = 1_000_000
PROFILE_BYTES = 128 * 2**20
GOLD_PAIRS = 4_000_000  # of items in two lists that are matched against a gold object
DOCUMENT_BYTES = 512 * 2**20  # one file given to the indexer
MEMORY_EXAMPLES = 100  # from one search of a memory
MEMORY_SOLUTION_CHARS = 200_000  # the answer, rationale and equations of one entry of a memory
WEB_QUERY_CHARS = 2_000
SEARCH_WIDTH = 10_000  # simulations or candidates for one token of guided decoding
BEAMS = 64  # of weighted decoding
REQUEST_BYTES = 10 * 2**20  # one request to the server; --max-body changes it
REQUESTS_AT_ONCE = 64  # that the server works on; --max-requests changes it
REQUEST_FIELDS = 10_000  # at the top of one row sent to the server
SCHEMA_VALUES = 20_000  # in a client's schema, with its references written out
REQUEST_SECONDS = 60  # for the body of a request to arrive
CHOICES = 128  # in one reply through the proxy
UPSTREAM_BYTES = 64 * 2**20  # one reply through the proxy, with its log-probabilities
UPLOAD_BYTES = 256 * 2**20  # a file of reports sent to the review page; `review import` has none
NOTE_CHARS = 10_000  # a reviewer's note on one decision
SEARCH_CHARS = 500  # a search of the review queue
TUNING_PROMPTS = 200_000  # questions and openings in one run of `troth train quotes`


def require_within(size: int, limit: int, what: str) -> None:
    """Refuse `size` if it is past `limit`. `what` names the unit: "characters in the answer"."""
    if size > limit:
        raise LimitError(f"{size:,} {what} is past the limit of {limit:,}; split the input.")
