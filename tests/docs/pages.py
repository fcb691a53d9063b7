"""The project's Markdown pages, as blocks of code, spans, links and anchors. docs/development.md has the convention."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("examples/**/README.md"))]
RUNNABLE = ("sh", "console", "python")


@dataclass
class Block:
    line: int
    language: str
    text: str
    file: str | None
    """What the block is saved as, after ```cpp file=main.cpp"""
    runner: str | None
    """The file that runs it in place of the page's test, after <!-- run by PATH -->"""

    def commands(self):
        """Each on one line, without comments."""
        lines = self.text.replace("\\\n", " ").splitlines()
        if self.language == "console":
            lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        return [command for line in lines if (command := " ".join(re.sub(r"(^|\s)#.*", "", line).split()))]


def drives_project(command):
    """Such a command would build, or start the tests again, so it is checked and not run."""
    return command.startswith(("./dev ", ".ci/run"))


def words_of(command):
    """Without placeholders such as [ARG...] and FOLDER."""
    return [word for word in shlex.split(command) if not re.fullmatch(r"\[.*\]|[A-Z_.]+", word)]


class Page:
    def __init__(self, path):
        self.path = Path(path)
        self.tokens = MarkdownIt("commonmark").enable("table").parse(self.path.read_text())
        self.inline = [child for token in self.tokens for child in token.children or []]

    def blocks(self):
        blocks = []
        for before, token in zip([None, *self.tokens], self.tokens, strict=False):
            if token.type not in ("fence", "code_block"):
                continue
            file = re.search(r"\bfile=(\S+)", token.info)
            runner = before and before.type == "html_block" and re.search(r"<!-- run by (\S+) -->", before.content)
            language = token.info.partition(" ")[0]
            blocks.append(
                Block(token.map[0] + 1, language, token.content, file and file[1], runner[1] if runner else None)
            )
        return blocks

    def spans(self):
        return [token.content for token in self.inline if token.type == "code_inline"]

    def links(self):
        html = "".join(token.content for token in self.tokens + self.inline if token.type.startswith("html_"))
        targets = [token.attrGet("href") or token.attrGet("src") for token in self.inline]
        return [*filter(None, targets), *re.findall(r'\b(?:href|src|srcset)="([^"]+)"', html)]

    def anchors(self):
        """As GitHub makes them from headings."""
        seen, anchors = Counter(), set()
        for opening, heading in zip(self.tokens, self.tokens[1:], strict=False):
            if opening.type == "heading_open":
                text = "".join(child.content for child in heading.children)
                anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
                anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
                seen[anchor] += 1
        return anchors


def delegated(page, test_file):
    """The texts of the blocks that a page, named from the project's folder, leaves to this test."""
    runner = Path(test_file).resolve().relative_to(ROOT).as_posix()
    texts = [block.text for block in Page(ROOT / page).blocks() if block.runner == runner]
    assert texts, f"{page} has no block after <!-- run by {runner} -->"
    return texts
