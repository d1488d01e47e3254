"""Tokens and callers as text."""

from collections.abc import Iterator

from watchkeep.access.api import Caller, Revocation, Token
from watchkeep.core.render import Block, Fields, render, row
from watchkeep.core.text import plural


def scope_of(domains: list[str] | None) -> str:
    return "every domain" if domains is None else ", ".join(domains) or "no domain"


@row(Token, empty="No tokens. Make one with `watchkeep token create NAME --role ROLE`.")
def token_row(token: Token) -> Fields:
    return {
        "id": token.id,
        "name": token.name,
        "role": token.role,
        "domains": scope_of(token.domains),
        "state": token.state,
        "created": token.created_at,
        "expires": token.expires_at,
    }


@render.register
def revoked_tokens(revoked: Revocation) -> Iterator[Block]:
    yield f"Revoked {plural(len(revoked.tokens), 'token')} of {revoked.tokens[0].name}."


@render.register
def caller_line(caller: Caller) -> Iterator[Block]:
    yield f"{caller.name} is {caller.role} in {scope_of(caller.domains)}."
