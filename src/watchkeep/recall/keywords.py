"""BM25 over the notes that one reader can see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from watchkeep.core.words import Word
from watchkeep.recall.entries import SPOKEN, Mask, Numbers, Rows, Scores

K1 = 1.2
_B = 0.75
# Added to every length: between short notes, a few words more or less say little about focus.
_LENGTH_OFFSET = 8
_TITLE_SHARES = np.array([1 / role if 0 < role < SPOKEN else 0 for role in range(256)])


def mean_length(lengths: Numbers) -> float:
    return int(lengths.sum(dtype=np.int64)) / max(len(lengths), 1)


def rarity(notes_with_word: Numbers | int, notes: int) -> Scores:
    return np.asarray(np.log1p((notes - notes_with_word + 0.5) / (notes_with_word + 0.5)))


@dataclass(frozen=True)
class Matches:
    """Where some words occur: `word`, `note`, `role` and `score` have a row for each word in each note."""

    words: Sequence[Word]
    size: int
    word: Numbers
    note: Numbers
    role: Numbers
    score: Scores
    rarity: Scores
    """By word."""

    @classmethod
    def scored(
        cls,
        words: Sequence[Word],
        word: Numbers,
        note: Numbers,
        postings: Rows,
        length: Numbers,
        mean: float,
        size: int,
    ) -> "Matches":
        """`length` is by row. `mean` is the mean length of the `size` notes."""
        idf = rarity(np.bincount(word, minlength=len(words)), size)
        count = postings["count"].astype(np.float64)
        norm = K1 * (1 - _B) + (length + float(_LENGTH_OFFSET)) * (K1 * _B / (mean + _LENGTH_OFFSET))
        score = (idf * (K1 + 1))[word] * count / (count + norm)
        return cls(words, size, word, note, postings["role"].astype(np.intp), score, idf)

    def by_note(self, values: Scores | Mask) -> Scores:
        return np.bincount(self.note, values, self.size).astype(np.float64, copy=False)

    def table(self, notes: Numbers) -> Scores:
        """Each word's score in each of `notes`, which may have any shape and may hold `size` for "none"."""
        column = np.zeros(self.size + 1, np.intp)
        column[notes.ravel()] = np.arange(1, notes.size + 1)
        table = np.zeros((len(self.words), notes.size + 1))
        table[self.word, column[self.note]] = self.score
        return table[:, column[notes]]

    def coverage(self) -> Scores:
        """By note, the share of the words that it holds, the rarer ones counting for more."""
        return self.by_note((self.rarity / self.rarity.sum())[self.word])

    def title_shares(self) -> Scores:
        """By row, how much of the note's title the word makes up."""
        return _TITLE_SHARES[self.role]
