"""Reading a report as a browser would."""

from copy import copy
from html.parser import HTMLParser

from stability.report.elements import Bullets, Caution, Section


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts, self.plot_texts = [], [], [], []
        self.source = path.read_text("utf-8")
        self.visible, self._folds, self._in_summary = "", [], False
        self.feed(self.source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self._in_summary |= tag == "summary"
        if tag == "details":
            self._folds.append("open" not in dict(attrs))
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_endtag(self, tag):
        self._in_summary &= tag != "summary"
        if tag == "details":
            self._folds.pop()

    def handle_data(self, data):
        if data.strip() and self.tags[-1:] not in (["style"], ["title"]):
            self.texts.append(data.strip())
            if not any(self._folds[:-1] if self._in_summary else self._folds):
                self.visible += f" {data.strip()}"
            if self.tags[-1] in ("label", "figcaption"):
                self.plot_texts.append(data.strip())


def prose(part):
    if isinstance(part, Section):
        return " ".join(map(prose, part.parts))
    if isinstance(part, Caution):
        return " ".join([part.text, *part.points])
    return " ".join(part.texts) if isinstance(part, Bullets) else getattr(part, "text", str(part))


def snapshot(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def altered(results, **tables):
    """A `Description` or `Estimates` with some of its results replaced."""
    results = copy(results)
    vars(results).update(tables)
    return results
