"""Parse a template with Jinja2 and the tags that dbt adds to it. Nothing is compiled or rendered."""

from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.parser import Parser

_ENVIRONMENT = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_DBT_BLOCKS = ("docs", "materialization", "test")


def find_faulty_line(template: str) -> int | None:
    """Return the line at which dbt fails to parse the template, or None if it parses."""
    parser = _DbtParser(_ENVIRONMENT, "")  # Making the real parser reads the first token, which can fail too.
    try:
        parser = _DbtParser(_ENVIRONMENT, template)
        parser.parse()
    except TemplateSyntaxError as error:
        return error.lineno
    except (RecursionError, ValueError, SyntaxError):  # Nesting or a number can be too much for Python.
        return parser.stream.current.lineno
    return None


class _DbtParser(Parser):
    """Jinja2's parser, with dbt's blocks and typed parameters. It only checks syntax: its tree is of no use."""

    _is_in_signature = False

    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        """Parse one `{% ... %}` statement, which may be a `docs`, `materialization` or `test` block."""
        if not self.stream.current.test_any(*(f"name:{block}" for block in _DBT_BLOCKS)):
            return super().parse_statement()
        block = next(self.stream).value
        self.parse_assign_target(name_only=True)
        if block == "test":
            self.parse_signature(nodes.Macro())
        elif block == "materialization":
            while self.stream.skip_if("comma"):
                self._parse_materialization_option()
        return self.parse_statements((f"name:end{block}",), drop_needle=True)

    def _parse_materialization_option(self) -> None:
        """Parse `default`, `adapter='name'` or `supported_languages=...`."""
        if self.stream.skip_if("name:default"):
            return
        if not self.stream.current.test_any("name:adapter", "name:supported_languages"):
            self.fail("unknown option")
        option = next(self.stream).value
        self.stream.expect("assign")
        value = self.parse_expression()
        if option == "adapter" and not isinstance(value, nodes.Const):
            self.fail("the adapter is not a literal")

    def parse_signature(self, node: Any) -> None:
        """Parse the parameters of a macro, a call block or a test, and let `parse_assign_target` know that."""
        self._is_in_signature = True
        super().parse_signature(node)
        self._is_in_signature = False

    def parse_assign_target(self, *arguments: Any, **options: Any) -> Any:
        """Parse a name that is being bound. In a signature, dbt lets a type follow it: `columns: List[str]`."""
        target = super().parse_assign_target(*arguments, **options)
        if self._is_in_signature and self.stream.skip_if("colon"):
            self._skip_type()
        return target

    def _skip_type(self) -> None:
        """Pass over a type, such as `str` or `Dict[str, List[int]]`."""
        self.stream.expect("name")
        if not self.stream.skip_if("lbracket") or self.stream.skip_if("rbracket"):
            return
        self._skip_type()
        while self.stream.skip_if("comma"):
            self._skip_type()
        self.stream.expect("rbracket")
