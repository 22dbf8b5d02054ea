"""`troth download`"""

from typing import Annotated

import typer


def command(
    rerank: Annotated[
        bool, typer.Option("--rerank", help="Also fetch the model that reranks searches.")
    ] = False,
) -> None:
    """Fetch the checker's model now, so that later runs need no network.

    \b
    Example:
      TROTH_CACHE=./troth-cache troth download
    """
    from troth.models.entailment import REPO, load_entailment
    from troth.models.hub import cache_dir

    print(f"{REPO} at revision {load_entailment().revision} is ready in {cache_dir()}")
    if rerank:
        from troth.models.embedding import load_embedder

        load_embedder()
        print("The embedding model is ready in the Hugging Face cache.")
