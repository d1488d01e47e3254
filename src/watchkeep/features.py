"""Where the features are put together: their indexes, and what higher tiers hand down through a `Registry`.

Importing a feature's `queries` also registers its kinds of record.
"""

from watchkeep import diagnosis
from watchkeep.briefs import queries as briefs
from watchkeep.core.index import Index
from watchkeep.episodes import queries as episodes
from watchkeep.extraction import queries as extraction
from watchkeep.feeds import queries as feeds
from watchkeep.graph import queries as graph
from watchkeep.importers import queries as importers
from watchkeep.importers.conversations import queries as conversations
from watchkeep.missions import queries as missions
from watchkeep.notes import queries as notes
from watchkeep.recall import queries as recall
from watchkeep.recall.vectors import EmbedAfterCommit
from watchkeep.review import queries as review
from watchkeep.upkeep import queries as upkeep
from watchkeep.watch import queries as watch

# In the order in which a record reaches them.
INDEXES: tuple[Index, ...] = (
    *graph.INDEXES,
    *feeds.INDEXES,
    *episodes.INDEXES,
    *notes.INDEXES,
    recall.SearchIndex(),
    recall.RowIndex(),
    EmbedAfterCommit(),
    *diagnosis.INDEXES,
    *review.INDEXES,
    *briefs.INDEXES,
    *missions.INDEXES,
    *watch.INDEXES,
    *extraction.INDEXES,
    *importers.INDEXES,
    *conversations.INDEXES,
    *upkeep.INDEXES,
)

# In the order of detection: the more a format takes on trust, the later it is asked.
FORMATS = {
    "mail": "connectors.mail:FORMATS",
    "slack": "connectors.slack_export:FORMATS",
    "transcripts": "connectors.transcripts:FORMATS",
    "zendesk": "connectors.zendesk:FORMATS",
    "dbt": "connectors.dbt.results:FORMATS",
    "openlineage": "connectors.openlineage:FORMATS",
    "otlp": "connectors.otlp:FORMATS",
    "alertmanager": "connectors.alertmanager:FORMATS",
    "pagerduty": "connectors.pagerduty:FORMATS",
    "prometheus": "connectors.prometheus:FORMATS",
    "memories": "connectors.memories:FORMATS",
    "changes": "connectors.changes:FORMATS",
    "write-backs": "connectors.write_backs:FORMATS",
    "backstage": "connectors.backstage:FORMATS",
    "kubernetes": "connectors.kubernetes.manifests:FORMATS",
    "compose": "connectors.compose:FORMATS",
    "mapped tables": "connectors.tables.mapped:FORMATS",
    "series tables": "connectors.tables.series:FORMATS",
    "incident tables": "connectors.tables.incidents:FORMATS",
    "post-mortems": "connectors.postmortems:FORMATS",
    "markdown": "connectors.markdown:FORMATS",
}

# What an import hands to features above it: a worker's report, and an export of a whole store.
ITEM_WRITERS = {
    "Message": "extraction.proposing:propose_imported",
    "WriteBack": "connectors.write_backs:apply_write_backs",
}
RESTORERS = {"export": "upkeep.transfer:restore_if_export"}

# What review asks of extraction, once it knows whom a message meant.
MESSAGE_READERS = {"candidates": "extraction.proposing:propose"}

# What diagnosis asks of the watch, which lies above it.
WATCH = {"clues": "watch.notices.where_to_look:watched", "question": "watch.notices.where_to_look:notice_question"}

# By the driver of a connection. "*" takes any other, as the name of a DB-API module.
POLLERS = {
    "prometheus": "connectors.prometheus:POLLER",
    "kubernetes": "connectors.kubernetes.poller:POLLER",
    "*": "connectors.warehouse:POLLER",
}

# By the format of a route.
SENDERS = {
    "slack": "connectors.webhooks:SLACK",
    "signed": "connectors.webhooks:SIGNED",
    "slack-app": "connectors.slack_app:SENDER",
}

# What a brief asks of the watch and of missions, which lie above it.
BRIEF_INPUTS = {
    "notices": "watch.notices.symptoms:notice_entries",
    "open_missions": "missions.custody:open_missions",
    "lines_given": "missions.deliveries:lines_given",
}
