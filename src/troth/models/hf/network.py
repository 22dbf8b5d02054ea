"""Loads a causal or encoder-decoder network, and turns messages into its tokens."""

import functools
import gc
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache
from jinja2 import TemplateError

from troth.errors import ModelError, SetupError, import_extra
from troth.models.prompts import as_text, without_system_turns
from troth.models.redaction import redacted
from troth.protocols import Message

TUNING_RECORD = "tuning.json"  # marks a folder of `troth train quotes`
_NO_CODE = {"trust_remote_code": False}
_RELATIVE_WINDOW = 2048  # for networks such as T5, whose positions set no limit of their own


@dataclass(frozen=True)
class Network:
    module: Any
    tokenizer: Any
    revision: str

    @property
    def is_causal(self) -> bool:
        return not self.module.config.is_encoder_decoder

    @property
    def window(self) -> int:
        config = self.module.config.get_text_config()
        return getattr(config, "max_position_embeddings", None) or _RELATIVE_WINDOW

    @property
    def end_ids(self) -> list[int]:
        named = self.module.generation_config.eos_token_id
        ids = [*(named if isinstance(named, list) else [named]), self.tokenizer.eos_token_id]
        return [one for one in ids if one is not None]

    @property
    def default_temperature(self) -> float:
        config = self.module.generation_config
        return (config.temperature or 1.0) if config.do_sample else 0.0

    def matcher(self, schema: dict[str, Any] | None) -> Any:
        """Tells which tokens keep a reply within `schema`. None where that cannot be enforced."""
        if schema is None or self._vocabulary is None:
            return None
        kind = import_extra("llguidance", "local").LLMatcher
        # Given free white space, small models write it without end.
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = kind.grammar_from_json_schema(schema, {**spacing, "lenient": True})
        matcher = kind(self._vocabulary, grammar, log_level=0)
        return None if matcher.is_error() else matcher

    @functools.cached_property
    def _vocabulary(self) -> Any:
        if not self.is_causal:  # T5 has no token for a brace
            return None
        size = max(self.module.config.get_text_config().vocab_size, len(self.tokenizer))
        try:
            return import_extra("llguidance.hf", "local").from_tokenizer(
                self.tokenizer, size, self.end_ids
            )
        except ValueError:  # a kind of tokenizer that it does not know
            return None

    def encode(self, messages: tuple[Message, ...]) -> list[int]:
        if not self.tokenizer.chat_template:
            return self.tokenizer(as_text(messages), verbose=False)["input_ids"]
        for turns in (messages, without_system_turns(messages)):
            try:
                text = self.tokenizer.apply_chat_template(
                    [asdict(turn) for turn in turns], tokenize=False, add_generation_prompt=True
                )
            except TemplateError as error:
                complaint = redacted(str(error))
            else:
                return self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        raise ModelError(f"the model's chat template refused the messages: {complaint}")


def load_network(name: str, device: str | None) -> Network:
    """The last two networks stay loaded, so naming a model in every call costs little."""
    return _loaded(*_located(name, device))


def load_own_network(name: str, device: str | None) -> Network:
    """A copy that a trainer may change. Those that were kept loaded are let go, to make room."""
    _loaded.cache_clear()
    gc.collect()
    return _load(*_located(name, device))


def load_outline(name: str) -> tuple[Any, Any]:
    """A network's configuration and tokenizer, without its weights."""
    transformers = import_extra("transformers", "local")
    place = _place(name)
    with _loading(place):
        config = transformers.AutoConfig.from_pretrained(place, **_NO_CODE)
        return config, transformers.AutoTokenizer.from_pretrained(place, **_NO_CODE)


def _place(name: str) -> str:
    folder = Path(name).expanduser()
    if not name or (not folder.is_dir() and name.startswith(("/", ".", "~"))):
        raise SetupError(f"hf:{name} names no folder. Write hf:ORG/NAME or hf:FOLDER.")
    if (folder / TUNING_RECORD).exists() and not (folder / "config.json").exists():
        raise SetupError(f"{name} holds no model yet. Run `troth train quotes` again to finish it.")
    return str(folder.resolve()) if folder.is_dir() else name


def _located(name: str, device: str | None) -> tuple[str, str, str]:
    torch = import_extra("torch", "local")
    place = _place(name)
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise SetupError(f"The device {device} cannot be used: {redacted(str(error))}") from None
    return place, device, _stamp(Path(place)) if Path(place).is_dir() else ""


def _load(name: str, device: str, stamp: str) -> Network:
    transformers = import_extra("transformers", "local")
    config, tokenizer = load_outline(name)
    kind = (
        transformers.AutoModelForSeq2SeqLM
        if config.is_encoder_decoder
        else transformers.AutoModelForCausalLM
    )
    with _loading(name):
        module, loading = kind.from_pretrained(name, output_loading_info=True, **_NO_CODE)
        # Half precision is slow on most CPUs.
        module = (module.float() if device == "cpu" else module).to(device).eval()
    if loading["missing_keys"]:
        raise SetupError(f"hf:{name} has no weights for writing text. Choose a language model.")
    return Network(module, tokenizer, stamp or _commit(name))


_loaded = functools.lru_cache(maxsize=2)(_load)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # transformers and its file readers share no base class
        raise SetupError(
            f"hf:{name} could not be loaded. Check the name, or download the model and use "
            f"hf:FOLDER. ({redacted(str(error))})"
        ) from None


def _commit(repo: str) -> str:
    path = try_to_load_from_cache(repo, "config.json")
    return Path(path).parent.name if isinstance(path, str) else ""


def _stamp(folder: Path) -> str:
    """Changes when the folder's weights are trained again."""
    files = sorted(path for path in folder.iterdir() if path.is_file())
    if (folder / TUNING_RECORD).exists():  # the trainer's own files are no part of the model
        files = [path for path in files if path.stem != "tuning" and path.suffix != ".jsonl"]
    facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
