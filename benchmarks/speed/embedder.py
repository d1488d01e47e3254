"""An embedder that looks its answers up, so that no figure includes the model."""

import threading
import time

import numpy as np


class StoredEmbedder:
    def __init__(self, model, vectors):
        self.model = model
        self.dimensions = len(next(iter(vectors.values())))
        self.vectors = vectors
        self.computed = {}
        self._model_seconds = 0.0

    def clock(self):
        """Wall-clock seconds, which stand still while the caller waits for the model."""
        return time.perf_counter() - self._model_seconds

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        if text not in self.vectors:
            self._compute(text)
        return self.vectors[text]

    def _compute(self, text):
        """Only watchkeep asks for texts of its own, such as those by which it tells models apart."""
        started = time.perf_counter()
        from watchkeep.recall.embedding import load_model

        vector = load_model(self.model).embed_query(text)
        self.vectors[text] = self.computed[text] = vector / np.linalg.norm(vector)
        if threading.current_thread() is threading.main_thread():
            self._model_seconds += time.perf_counter() - started
