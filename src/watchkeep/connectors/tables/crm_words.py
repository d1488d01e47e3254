"""What CRM exports call their tables and columns, and the one word that a draft uses for each."""

import re
from typing import Literal

from watchkeep.graph.people import ACCOUNT_TYPES, DEAL_TYPES
from watchkeep.importers.items import slug

ValueType = Literal["text", "number", "date", "boolean"]

PEOPLE = ("contact", "lead", "person", "employee")
TYPES = frozenset({*PEOPLE, *ACCOUNT_TYPES, *DEAL_TYPES, "case", "ticket", "campaign", "product"})
# `user:` is for an assistant's users, whose memories are personal.
_STAFF = ("user", "owner", "people")

# By predicate: its type, and its other spellings. These are kept even where the first rows leave them empty.
_VALUES: dict[str, tuple[ValueType, str]] = {
    "amount": ("number", ""),
    "currency": ("text", "currencyisocode currencycode"),
    "stage": ("text", "stagename pipelinestage pipelinestageid stageid"),
    "status": ("text", ""),
    "close_date": ("date", "closeddate"),
    "renewal_date": ("date", ""),
    "start_date": ("date", ""),
    "end_date": ("date", ""),
    "due_date": ("date", "activitydate"),
    "created": ("date", "createddate createdate createdat"),
    "is_closed": ("boolean", ""),
    "is_won": ("boolean", "isclosedwon"),
    "priority": ("text", ""),
    "next_step": ("text", ""),
    "description": ("text", "content body"),
    "email": ("text", "emailaddress"),
    "title": ("text", "jobtitle"),
    "role": ("text", "buyingrole"),
    "website": ("text", "websiteurl"),
    "domain": ("text", "domainname"),
}
# Kept if they hold anything.
_USEFUL: dict[str, tuple[ValueType, str]] = {
    "budget": ("number", ""),
    "discount": ("number", ""),
    "seats": ("number", ""),
    "probability": ("number", ""),
    "annual_revenue": ("number", ""),
    "employees": ("number", "numberofemployees"),
    "number": ("text", ""),
    "type": ("text", ""),
    "industry": ("text", ""),
    "department": ("text", ""),
    "phone": ("text", "phonenumber"),
    "lifecycle_stage": ("text", ""),
}
ESSENTIAL = frozenset(_VALUES)
KNOWN = {predicate: type for predicate, (type, _) in (_VALUES | _USEFUL).items()}
_SPELLINGS = {
    spelling: predicate
    for predicate, (_, others) in (_VALUES | _USEFUL).items()
    for spelling in (predicate.replace("_", ""), *others.split())
}

_USUAL_WORD = re.compile(
    "|".join(sorted(TYPES, key=lambda word: (-len(word), word)))
    + "|owner|parent|reports|created|last|modified|viewed|referenced|system|modstamp|record|type|master|billing|mailing"
    "|shipping|street|postal|code|state|city|country|role|relation|history|date|name|who|what|by|to|id"
)
BOOKKEEPING = re.compile(
    r"(?:^|_)(?:fivetran|dbt|airbyte|sdc|modstamp|(?:last_?)?modified\w*|updated|created_by|last_(?:viewed|referenced)"
    r"|record_type|master_record|portal|jigsaw|pricebook|synced|merged|geocode|latitude|longitude|photo|fiscal|fax"
    r"|salutation|rowguid|pipeline_id)(?:_|$)"
)
ADDRESS = re.compile(r"(?:^|_)(?:street|address|postal|zip|state|country_code|shipping)(?:_|$)")
PERSONAL = re.compile(
    r"(?:^|_)(?:ssn|birth\w*|dob|gender|maiden|passport|personal_id|password|token|secret|iban|salary"
    r"|home_phone)(?:_|$)"
)


def words_of(name: str) -> str:
    words = slug(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.replace("IDs", "Ids")))
    # Headers in one case, such as ACCOUNTID, have lost their word breaks.
    return "_".join(_USUAL_WORD.findall(words)) if re.fullmatch(f"(?:{_USUAL_WORD.pattern})+", words) else words


def word_for(column: str, type: str) -> str:
    """A column's plain name: `property_dealstage`, `Deal Stage` and `StageName` are `stage`."""
    word = re.sub(
        (
            r"^(?:property_)?(?:hs_)?(?:primary_(?=associated))?(?:associated_?)?|_c$"
            r"|_primary$"
        ),
        "",
        words_of(column),
    )
    own = word.removeprefix(type).lstrip("_")
    if own in ("id", "name", "owner", "owner_id") or (own != word and own.replace("_", "") in _SPELLINGS):
        word = own
    return _SPELLINGS.get(word.replace("_", ""), word or words_of(column))


def type_for(file: str, header: list[str]) -> str:
    """From the file's name or, where that is only `report1234.csv`, from a column such as `Deal Name`."""
    words = [_singular(word) for word in words_of(file.partition(".")[0]).removesuffix("_history").split("_")]
    whole = "_".join([*words_of(file.partition(".")[0]).removesuffix("_history").split("_")[:-1], words[-1]])
    named = ["person" if word in _STAFF else word for word in words if word in TYPES or word in _STAFF]
    padding = re.compile(r"\d+|all|my|crm|export|hubspot|salesforce|sf|data|table|report\d*|extract|list")
    if len(named) == 1 and sum(not padding.fullmatch(word) for word in words) == 1:
        return named[0]
    if all(map(padding.fullmatch, words)):
        columns = set(map(words_of, header))
        for type, telling in _TELLING_COLUMNS:
            if telling in columns:
                return type
    return whole if re.fullmatch("[a-z][a-z0-9_]*", whole) else "row"


# A table of deals names their accounts too, so accounts come last.
_TELLING_COLUMNS = (
    ("opportunity", "opportunity_name"),
    ("deal", "deal_name"),
    ("case", "case_number"),
    ("ticket", "ticket_name"),
    ("contact", "last_name"),
    ("account", "account_name"),
    ("company", "company_name"),
)


def _singular(word: str) -> str:
    return re.sub(r"(?<![su])s$", "", re.sub(r"ies$", "y", word))
