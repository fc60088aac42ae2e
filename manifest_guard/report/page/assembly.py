"""Puts the page's files and its data together as one HTML file."""

from html import escape


def assemble_page(text: str) -> str:
    """Return the page, in ASCII."""
    page = f"<!doctype html>\n<title>manifest-guard</title>\n<p>{escape(text)}</p>\n"
    return page.encode("ascii", "xmlcharrefreplace").decode()
