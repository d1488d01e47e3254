"""Every error that watchkeep raises."""


class WatchkeepError(Exception):
    """The base of them all. The message names the cause and is fit to show to a user."""


class InvalidInput(WatchkeepError):
    """The call is malformed or past a limit. Nothing was written."""


class NotFound(WatchkeepError):
    """The thing does not exist, or the caller may not see it."""


class Forbidden(WatchkeepError):
    """The caller's role or domains do not allow this."""


class Conflict(WatchkeepError):
    """The call contradicts what the store already holds."""


class Unavailable(WatchkeepError):
    """The store or a service could not be reached or written. The call may succeed later."""


class Corrupt(WatchkeepError):
    """The store is damaged."""
