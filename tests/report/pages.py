"""Reading a report as a browser would."""

from copy import copy
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts, self.plot_texts = [], [], [], []
        self.source = path.read_text("utf-8")
        self.feed(self.source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        if data.strip() and self.tags[-1:] not in (["style"], ["title"]):
            self.texts.append(data.strip())
            if self.tags[-1] in ("label", "figcaption"):
                self.plot_texts.append(data.strip())


def snapshot(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def altered(results, **tables):
    """A `Description` or `Estimates` with some of its results replaced."""
    results = copy(results)
    vars(results).update(tables)
    return results
