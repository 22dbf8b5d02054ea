"""`troth download`"""

from typing import Annotated

import typer


def command(
    rerank: Annotated[
        bool, typer.Option("--rerank", help="Also fetch the model that reranks searches.")
    ] = False,
) -> None:
    """Fetch the entailment models now, so that later runs need no network.

    \b
    Example:
      TROTH_CACHE=./troth-cache troth download
    """
    from troth.models.encoders import BASE, SMALL, converted, own_copy
    from troth.models.hub import cache_dir

    for encoder in [SMALL] if own_copy(SMALL) and not own_copy(BASE) else [BASE, SMALL]:
        print(f"{encoder.repo} at revision {converted(encoder)[1]} is ready in {cache_dir()}")
    if rerank:
        from troth.models.embedding import load_embedder

        load_embedder()
        print("The embedding model is ready in the Hugging Face cache.")
