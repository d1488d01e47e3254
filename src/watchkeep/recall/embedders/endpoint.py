"""Embeddings from a server that speaks OpenAI's API."""

from collections.abc import Sequence

from watchkeep.core.errors import Unavailable

# Servers refuse a text past the model's window, and a request with too many tokens in all.
_CHARACTERS = 4_000
_TEXTS_PER_REQUEST = 32


class EndpointEmbedder:
    """Posts to `{url}/embeddings`, as served by OpenAI, Ollama, vLLM and llama.cpp."""

    def __init__(self, url: str, model: str, *, api_key: str | None = None, timeout: float = 10) -> None:
        import httpx2

        self.model = model
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._client = httpx2.Client(base_url=url, headers=headers, timeout=timeout)

    def embed_documents(self, texts: Sequence[str]) -> list[list[float]]:
        starts = range(0, len(texts), _TEXTS_PER_REQUEST)
        return [vector for start in starts for vector in self._post(texts[start : start + _TEXTS_PER_REQUEST])]

    def embed_query(self, text: str) -> list[float]:
        return self._post([text])[0]

    def _post(self, texts: Sequence[str]) -> list[list[float]]:
        body = {"model": self.model, "input": [text[:_CHARACTERS] for text in texts], "encoding_format": "float"}
        response = self._client.post("embeddings", json=body)
        if not response.is_success:
            raise Unavailable(f"the endpoint answered {response.status_code} {response.reason_phrase}")
        # Gemini leaves out an index of 0, and some servers give none at all. The sort keeps those in order.
        items = sorted(response.json()["data"], key=lambda item: item.get("index") or 0)
        if len(items) != len(texts):
            raise Unavailable(f"the endpoint gave {len(items)} embeddings for {len(texts)} texts")
        return [item["embedding"] for item in items]
