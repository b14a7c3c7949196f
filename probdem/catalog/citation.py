"""Citations of a release, of the papers behind its measures, and of its sources."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Reference:
    """A citation as plain `text`, and as a BibTeX entry of type `kind`."""

    key: str
    kind: str
    text: str
    fields: dict[str, str]

    def to_bibtex(self) -> str:
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in self.fields.items())
        return f"@{self.kind}{{{self.key},\n{lines}}}"


_PAPERS_FILE = Path(__file__).with_name("papers.toml")
PAPERS = {
    model: Reference(**entry)
    for model, entry in tomllib.loads(_PAPERS_FILE.read_text(encoding="utf-8")).items()
}


def cite_measure(descriptor: dict[str, Any], measure: str) -> str:
    """Cite the release, and the paper whose model `measure` follows."""
    release_text = cite_release(descriptor).text
    paper = PAPERS.get(descriptor["probdem"]["measures"][measure].get("model"))
    return f"{release_text} Estimated by probdem after: {paper.text}" if paper else release_text


def list_references(descriptor: dict[str, Any]) -> list[Reference]:
    """Return the references of the release, then its papers, then its sources."""
    models = {measure.get("model") for measure in descriptor["probdem"]["measures"].values()}
    return [
        cite_release(descriptor),
        *(paper for model, paper in PAPERS.items() if model in models),
        *(_cite_source(source, descriptor["name"]) for source in descriptor.get("sources", [])),
    ]


def cite_release(descriptor: dict[str, Any]) -> Reference:
    title, version, year = descriptor["title"], descriptor["version"], descriptor["created"][:4]
    authors = [contributor["title"] for contributor in descriptor.get("contributors", [])]
    note = f"Data package, version {version}"
    if authors:
        names = " and ".join(filter(None, ["; ".join(authors[:-1]), authors[-1]]))
        text = f"{names} ({year}). {title.removesuffix('.')}. {note}."
        credit = {"author": " and ".join(map(_format_bibtex_author, authors))}
    else:
        text, credit = f"{title} ({year}). {note}.", {"key": descriptor["name"]}
    return Reference(
        key=f"{descriptor['name']}_{version.replace('.', '_')}",
        kind="misc",
        text=text,
        fields={"title": f"{{{_escape_latex(title)}}}", **credit, "year": year, "note": note},
    )


def _format_bibtex_author(author: str) -> str:
    """Braces keep BibTeX from splitting the name of an organisation at "and"."""
    return f"{{{_escape_latex(author)}}}" if " and " in author else _escape_latex(author)


def _cite_source(source: dict[str, str], package_name: str) -> Reference:
    fields = {"title": f"{{{_escape_latex(source['title'])}}}", "key": source["name"]}
    text = source["title"]
    if citation := source.get("citation"):
        fields["note"] = _escape_latex(citation)
        text += f": {citation}"
    return Reference(f"{package_name}_source_{source['name']}", "misc", text, fields)


def _escape_latex(text: str) -> str:
    return re.sub(r"[&%$#_{}]", r"\\\g<0>", text.replace("\\", "/"))
