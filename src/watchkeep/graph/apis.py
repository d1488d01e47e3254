"""The consumer of an API depends on whatever provides it. That is worked out when read, so it ends with either fact."""

from collections import defaultdict
from collections.abc import Collection

from watchkeep.core.view import View
from watchkeep.graph.claims import holding
from watchkeep.graph.timeline import Claim

CONSUMES_API = "consumes_api"
PROVIDES_API = "provides_api"


def through_apis(view: View, entities: Collection[int], *, upstream: bool, observed: bool = False) -> list[Claim]:
    """The `consumes_api` claims that lead from these entities, each with the API's provider as its object."""
    near, far = (CONSUMES_API, PROVIDES_API) if upstream else (PROVIDES_API, CONSUMES_API)
    own = holding(view, subjects=entities, predicates=[near], observed=observed)
    if not (apis := {claim.object for claim in own if claim.object}):
        return []
    others = holding(view, objects=apis, predicates=[far], observed=observed)
    consuming, providing = (own, others) if upstream else (others, own)
    same = view.linked_sets(apis)
    providers: defaultdict[int | None, list[int]] = defaultdict(list)
    for claim in providing:
        for api in same.get(claim.object or 0, ()):
            providers[api].append(claim.subject)
    return [
        claim._replace(object=provider)
        for claim in consuming
        for provider in providers[claim.object]
        if provider != claim.subject
    ]
