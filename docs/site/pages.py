"""Gather the site's pages from the repository: the README, and every file that it leads to.

Files keep their paths, so a relative link works both in the repository and on the site. A study
file or a script gets a page that shows it.
"""

import re
import shutil
from pathlib import Path

import coverlab

ROOT = Path(__file__).resolve().parents[2]
SOURCE = ROOT / "build" / "pages"
HOME, MANUAL = ROOT / "README.md", ROOT / "docs" / "README.md"
MENU = {
    "Tutorial": "docs/tutorial",
    "Manual": "docs/README",
    "Gallery": "docs/gallery",
    "Python API": "api/index",
    "Commands": "docs/reference/commands",
    "Changelog": "CHANGELOG",
    "Contributing": "CONTRIBUTING",
}
LANGUAGES = {".py": "python", ".yaml": "yaml", ".cff": "yaml", ".R": "r"}
UNLISTED = "---\norphan: true\nnosearch: true\n---\n"
LISTED_FILE = re.compile(rf"(\]\([^):]+(?:{'|'.join(map(re.escape, LANGUAGES))}))\)")
# Code blocks, headings and links match first, so that the names in them are left alone.
API_NAME = re.compile(r"(?s:^```.*?^```)|^#.*|\[[^][]*\]\(|`coverlab\.(\w+)`", re.MULTILINE)


def linked_files(text, folder):
    """Return the files that some Markdown links to. Sphinx reports the links that are broken."""
    paths = ((folder / link).resolve() for link in re.findall(r"\]\(([^)#:]+)[)#]", text))
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def page_name(path):
    return path.relative_to(ROOT).as_posix().removesuffix(".md")


def toctree(entries, caption=""):
    options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
    return "\n".join(["\n```{toctree}", *options, "", *entries, "```\n"])


def sidebar():
    """Return the pages that each section of the manual's index lists."""
    sections = {}
    for section in MANUAL.read_text("utf-8").split("\n## ")[1:]:
        names = map(page_name, linked_files(section, MANUAL.parent))
        sections[section.partition("\n")[0]] = [x for x in names if x not in MENU.values()]
    return sections


def with_api_links(text):
    return API_NAME.sub(lambda x: f"{{py:obj}}{x[0]}" if x[1] in coverlab.__all__ else x[0], text)


def markdown_page(path, text, sections):
    text = with_api_links(LISTED_FILE.sub(r"\1.md)", text))
    if path == HOME:
        return text + toctree(f"{title} <{name}>" for title, name in MENU.items())
    if path == MANUAL:
        trees = (toctree([f"/{x}" for x in names], title) for title, names in sections.items())
        return text + "".join(trees)
    if path.is_relative_to(ROOT / "docs") or page_name(path) in MENU.values():
        return text  # Sphinx reports a page of the manual that the index does not list
    return UNLISTED + re.sub(r"\A## ", "# ", text)  # a table's heading is the page's title


def listing(path):
    name, language = path.name, LANGUAGES[path.suffix]
    download = f"{{download}}`Download {page_name(path)} <{name}>`"
    code = f"```{{literalinclude}} {name}\n:language: {language}\n```"
    return f"{UNLISTED}# {name}\n\n{download}\n\n{code}\n"


def gather():
    shutil.rmtree(SOURCE, ignore_errors=True)
    sections, files = sidebar(), [HOME, *sorted(ROOT.glob("docs/**/*.md"))]
    for path in files:  # the list grows as links are found
        copy = SOURCE / ("index.md" if path == HOME else path.relative_to(ROOT))
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        if path.suffix == ".md":
            text = path.read_text("utf-8")
            files += [each for each in linked_files(text, path.parent) if each not in files]
            copy.write_text(markdown_page(path, text, sections), "utf-8")
        elif path.suffix in LANGUAGES:
            Path(f"{copy}.md").write_text(listing(path), "utf-8")
    (SOURCE / "api").mkdir()
    shutil.copyfile(Path(__file__).with_name("api.rst"), SOURCE / "api" / "index.rst")


if __name__ == "__main__":
    gather()
