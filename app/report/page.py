"""Fills a template into one self-contained page. Whatever is filled in stays text."""

import base64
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


def write_page(template: str, path: Path, figures: Path, **content: Any) -> None:
    """The template sees each PNG in the folder `figures` by its name, as `images[name]`."""
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    images = {file.stem: data_uri(file.read_bytes(), "png") for file in sorted(figures.glob("[!.]*.png"))}
    write_text(path, environment.get_template(template).render(images=images, **content))


def without_folders(content: Any, *groups: Sequence[str]) -> Any:
    """The content without the folder that each group of files shares, since a page is made to be shared."""
    parents = [os.path.commonpath([Path(path).parent for path in group]) for group in groups if group]
    folders = sorted((parent + os.sep for parent in parents if parent != os.sep), key=len, reverse=True)

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(part) for key, part in value.items()}
        if isinstance(value, list):
            return [cleaned(part) for part in value]
        if isinstance(value, str):
            for folder in folders:
                value = value.replace(folder, "")
        return value

    return cleaned(content)
