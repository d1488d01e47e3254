"""HTML mail as plain text, in which quotations and signatures are marked as plain mail marks them."""

import re
from html.parser import HTMLParser

_UNSEEN = {"head", "style", "script", "title", "template"}
_PARAGRAPHS = {"p", "blockquote", "table", "ul", "ol", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_LINES = {"div", "li", "tr"}
_EMPTY = {"br", "hr", "img", "meta", "link", "input", "col", "area", "base", "wbr"}
_LEFT_OUT = re.compile(r"signature|gmail_attr|moz-cite-prefix|yahoo_quoted|display: *none", re.IGNORECASE)


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines = [""]
        self._open: list[str] = []
        self._hidden_from: int | None = None
        """How many elements were open when the one that is left out began."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "body":
            self.handle_endtag("head")
        self._break(tag)
        if tag == "br":
            self.lines.append("")
        elif tag not in _EMPTY:
            marks = " ".join(value or "" for name, value in attrs if name in ("class", "id", "style"))
            if self._hidden_from is None and (tag in _UNSEEN or _LEFT_OUT.search(marks)):
                self._hidden_from = len(self._open)
            self._open.append(tag)
        if tag in ("li", "td", "th"):
            self.handle_data("- " if tag == "li" else " ")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._open:
            while self._open.pop() != tag:
                pass
            if self._hidden_from is not None and len(self._open) <= self._hidden_from:
                self._hidden_from = None
            self._break(tag)

    def handle_data(self, data: str) -> None:
        if self._hidden_from is not None:
            return
        for number, line in enumerate(data.split("\n") if "pre" in self._open else [re.sub(r"\s+", " ", data)]):
            if number:
                self.lines.append("")
            if self.lines[-1]:
                self.lines[-1] += line
            elif line.strip():
                self.lines[-1] = "> " * ("blockquote" in self._open) + line.lstrip()

    def _break(self, tag: str) -> None:
        if self.lines[-1] and (tag in _LINES or tag in _PARAGRAPHS):
            self.lines.append("")
        if tag in _PARAGRAPHS:
            self.lines.append("")


def html_text(html: str) -> str:
    reader = _Reader()
    # Outlook's conditional sections are no HTML, and the parser fails on those that it does not know.
    reader.feed(re.sub(r"<!\[[^>]*>?", "", html))
    reader.close()
    return "\n".join(reader.lines)
