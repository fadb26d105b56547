"""Fills a template into one self-contained page. Whatever is filled in stays text."""

import base64
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from ..files import write_text
from .tables import Table


@dataclass
class Page:
    """A task's own part of a run's report. Its `figures` are drawn only as they are asked for."""

    title: str
    answers: dict[str, str]  # the figures at the top, by their labels
    figures: Iterable[tuple[str, Figure]]
    tables: Mapping[str, Table] = field(default_factory=dict)
    summary: Sequence[Table | str] = ()  # what the terminal shows
    content: Callable[[], Mapping[str, Any]] = dict  # gives anything else that the template uses


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def write_page(template: str, path: Path, **content: Any) -> None:
    """The template sees each PNG in `figures/` beside `path` as `images[name]`, and the folder's `name`."""
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    images = {file.stem: data_uri(file.read_bytes(), "png") for file in path.parent.glob("figures/[!.]*.png")}
    content |= {"images": dict(sorted(images.items())), "name": path.parent.resolve().name}
    write_text(path, environment.get_template(template).render(content))


def without_folders(content: Any, *groups: Sequence[str]) -> Any:
    """The content without the folder that each group of files shares, since a page is made to be shared."""
    parents = [os.path.commonpath([Path(path).parent for path in group]) for group in groups if group]
    text = json.dumps(content)
    for folder in sorted((parent + os.sep for parent in parents if parent != os.sep), key=len, reverse=True):
        text = text.replace(json.dumps(folder).strip('"'), "")
    return json.loads(text)
