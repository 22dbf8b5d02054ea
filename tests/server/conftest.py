from tests.support.llama import llama_server
from tests.support.postgres import postgres, postgres_server
from tests.support.serving import chat, serve

__all__ = ["chat", "llama_server", "postgres", "postgres_server", "serve"]
