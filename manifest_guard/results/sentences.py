"""Text that knows which of its words are names, so that a report can show them as code without searching for them.

    say("{} no longer has {}", as_node("model.shop.orders"), as_code("amount"))

A `Sentence` is a `str`, here "orders no longer has amount". Any other `str` counts as prose, and so does the result of
an f-string or of a method of `str`: to keep the names, put text together with the functions here.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from manifest_guard.words import join_some, join_words, short_name


class CodeSpan(NamedTuple):
    """A name, a path or an option within a sentence."""

    text: str
    unique_id: str = ""
    """The node of the local manifest that it names, if it names one."""


class Sentence(str):
    """Plain text, which also holds the prose and the code that it was made from."""

    parts: Sequence[str | CodeSpan] = ()


def parts_of(text: str) -> Sequence[str | CodeSpan]:
    """Return the prose and the code of any text, in order."""
    return text.parts if isinstance(text, Sentence) else [text]


def with_plain_text(sentence: str, plain: str) -> Sentence:
    """Return a sentence with the same parts, which reads as `plain` wherever code is not set apart."""
    return _make_sentence(plain, parts_of(sentence))


def as_code(text: str, unique_id: str = "") -> Sentence:
    """Return the text as code. Give `unique_id` if it is the name of a node."""
    return _make_sentence(text, [CodeSpan(text, unique_id)])


def as_node(unique_id: str) -> Sentence:
    """Return what people call a node, as code."""
    return as_code(short_name(unique_id), unique_id)


def as_command(text: str) -> Sentence:
    """Return a command as code. Plain text has it between backticks."""
    return with_plain_text(as_code(text), f"`{text}`")


def say(template: str, *values: str) -> Sentence:
    """Return the template with a value in place of each `{}`. The template must hold none of a user's text."""
    opening, *others = template.split("{}")
    return join_texts("", [opening, *chain.from_iterable(zip(values, others, strict=False))])


def join_texts(separator: str, texts: Iterable[str]) -> Sentence:
    """Return the texts that are not empty, with the separator between them."""
    kept = [text for text in texts if text]
    parts = [part for text in kept for part in (separator, *parts_of(text))]
    return _make_sentence(separator.join(kept), [part for part in parts[1:] if part])


def list_all(texts: Iterable[str]) -> Sentence:
    """Return all the texts as a list in a sentence, as `join_words` does."""
    kept = list(texts)
    return say(join_words(["{}"] * len(kept)), *kept)


def list_some(names: Sequence[str], most: int = 3) -> Sentence:
    """Return the first few names and how many are left out, as `join_some` does."""
    return say(join_some(["{}"] * len(names), most), *names[:most])


def list_code(texts: Iterable[str], most: int = 3) -> Sentence:
    """Return the first few of these columns, files or the like as code, and how many are left out."""
    listed = list(texts)
    return list_some([*map(as_code, listed[:most]), *listed[most:]], most)


def list_nodes(unique_ids: Iterable[str], most: int = 3) -> Sentence:
    """Return the names of the first few of these nodes as code, and how many are left out."""
    listed = list(unique_ids)
    return list_some([*map(as_node, listed[:most]), *listed[most:]], most)


def _make_sentence(plain: str, parts: Sequence[str | CodeSpan]) -> Sentence:
    sentence = Sentence(plain)
    sentence.parts = parts
    return sentence
