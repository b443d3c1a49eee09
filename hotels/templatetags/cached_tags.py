"""Django's `url`, `static` and `translate`, rendered once where their argument is a literal.

A page has about a hundred of them. They keep their names, so that `makemessages` reads them.
"""

from collections.abc import Callable
from typing import Any

from django.template import Context, Library, Node, defaulttags
from django.template.base import Parser, Token
from django.templatetags import i18n, static
from django.urls import get_script_prefix
from django.utils.translation import get_language

type Compiler = Callable[[Parser, Token], Node]

register = Library()


class CachedNode(Node):
    """Caches the output of `node` for each language and script prefix."""

    def __init__(self, node: Node) -> None:
        self.node, self.outputs = node, dict[object, str]()

    def render(self, context: Context) -> str:
        page_state: dict[Any, Any] = context.render_context.dicts[0]
        if (key := page_state.get(__name__)) is None:
            key = page_state[__name__] = get_language(), get_script_prefix()
        if key not in self.outputs:
            self.outputs[key] = self.node.render(context)
        return self.outputs[key]


def _register_cached_tag(name: str, compile_node: Compiler) -> None:
    def compile_cached_node(parser: Parser, token: Token) -> Node:
        node, (_name, *arguments) = compile_node(parser, token), token.split_contents()
        is_literal = len(arguments) == 1 and arguments[0][0] in "'\"" and "|" not in arguments[0]
        return CachedNode(node) if is_literal else node

    register.tag(name, compile_cached_node)


_register_cached_tag("url", defaulttags.url)
_register_cached_tag("static", static.do_static)
_register_cached_tag("translate", i18n.do_translate)
