"""Credentials that are known by their own shape, or by their place in an address or a command."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from watchkeep.core.masking.labels import BARE, Span, is_literal, is_no_remark, is_opaque, is_random, trimmed


class Rule(NamedTuple):
    kind: str
    hints: tuple[str, ...]
    """The lower-cased text must hold one of these for the pattern to be tried."""
    pattern: str
    """Compiled when it is first tried. The credential is the last group that matched."""
    accepts: Callable[[str], bool]

    def find(self, text: str) -> Iterator[Span]:
        for found in re.finditer(self.pattern, text):
            group = found.lastindex or 0
            value = trimmed(found[group]) if found.lastgroup == "bare" else found[group]
            if self.accepts(value):
                yield found.start(group), found.start(group) + len(value), self.kind


_ARGUMENT = rf"""(?:'([^'\n]{{1,512}}+)'|\\?"([^"\\\n]{{1,512}}+)\\?"|(?!-)(?P<bare>{BARE}))"""
# The rest of one command, which may go on over escaped line breaks.
_OPTIONS = r"(?:[^\n|;&`]|(?<=\\)\n){0,300}?"
_USER = r"""[^\s:"']{0,100}+"""


def _rule(kind: str, hints: str, pattern: str, accepts: Callable[[str], bool] = is_literal) -> Rule:
    return Rule(kind, tuple(hints.split()), pattern, accepts)


def _shape(kind: str, hints: str, pattern: str, accepts: Callable[[str], bool] = is_literal) -> Rule:
    """A credential that is known by its prefix. It starts a word, or follows an escaped line break."""
    return _rule(kind, hints, rf"(?:(?<![A-Za-z0-9_-])|(?<=\\[nt]))(?P<secret>{pattern})", accepts)


def _option(hints: str, command: str, option: str) -> Rule:
    """A password given to a command by an option that means something else to other commands, as `-p` does."""
    start = r"(?:(?<![\w/.-])|(?<=bin/)|(?<=\\n))"
    return _rule("password", hints, rf"{start}(?:{command})(?= ){_OPTIONS}\s(?:{option}){_ARGUMENT}", _is_no_port)


def _is_no_port(value: str) -> bool:
    return is_no_remark(value) and not re.fullmatch(r"[\d.]+(?::\d+)+(?:/\w+)?", value)


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


def _has_long_run(value: str) -> bool:
    """Tells a key from a hyphenated name, such as a host's."""
    return _has_digit(value) and max(map(len, value.split("-"))) >= 16 and is_opaque(value)


def _is_no_address(value: str) -> bool:
    """Phrases like "login https://…" and "login as user:dana2@example.com" give no password."""
    return is_random(value) and not re.search(r"^/|@[\w-]+\.\w|/.*/", value)


def _is_no_path(value: str) -> bool:
    """In `postgres://db:5432/shop?user=a@b`, what follows the colon is a port."""
    return is_literal(value) and not re.match(r"\d{2,5}(?:[?#,]|/.*[?=/]|/$)", value)


RULES = [
    _rule(
        "private_key",
        "private",
        r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        # A key that was cut short has no last line, so it ends with its last run of base64.
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----|(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{16,}+)++))",
    ),
    _shape("private_key", "private", r"PRIVATE\+KEY\+[^\s+]{1,512}+\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}"),
    _rule("webhook", "://", r"hooks\.slack\.com/(?:services|workflows|triggers)/(?P<secret>[A-Za-z0-9/]{20,}+)"),
    _rule("webhook", "://", r"discord(?:app)?\.com/api/webhooks/\d++/(?P<secret>[\w-]{20,}+)"),
    _rule("token", "://", r"[?&](?i:sig|signature|x-amz-signature|x-goog-signature)=(?P<secret>[\w%+/=-]{16,}+)"),
    _shape("aws_key", "akia asia", r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _shape("github_token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"gh[pousr]_[A-Za-z0-9]{30,}+|github_pat_\w{22,}+"),
    _shape(
        "api_key",
        "k_live_ k_test_ hf_ npm_ whsec_ gsk_",
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+|(?:hf|npm|whsec|gsk)_[A-Za-z0-9]{30,}+",
    ),
    _shape("token", "wk_", r"wk_[\w-]{32,}+"),
    _shape("slack_token", "xox xapp-", r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}+", _has_digit),
    _shape("api_key", "sk-", r"sk-[\w-]{20,}+", _has_long_run),
    _shape(
        "api_key",
        "aiza glpat- pypi- sg.",
        r"AIza[\w-]{35}|glpat-[\w-]{20,}+|pypi-Ag[\w-]{40,}+|SG\.[\w-]{22}\.[\w-]{43}",
    ),
    _shape("jwt", "eyj", r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"),
    _rule("token", "bearer", r"\b(?i:bearer) (?P<secret>[\w.~+/-]{10,}+=*+)", is_opaque),
    _rule(
        "token",
        "authorization",
        r"""(?i:authorization\\?["']?[:=] ?\\?["']?(?:basic|bearer|token|api-?key|splunk|bot|ssws|geniekey))"""
        r""" (?P<secret>[\w.~+/-]++=*+)(?!=)""",
        is_opaque,
    ),
    _shape(
        "token",
        "hvs. dapi dop_v1_ shpat_ glsa_ ya29. dckr_pat_ atatt lin_api_ sntrys_",
        r"(?:hvs\.|ya29\.|dop_v1_|shpat_|glsa_|dckr_pat_|ATATT|lin_api_|sntrys_)[\w=-]{24,}+|dapi[0-9a-f]{32}",
    ),
    _rule("token", "api.telegram", r"api\.telegram\.org/bot(\d++:[\w-]{30,}+)"),
    _rule("webhook", "webhook.office", r"webhook\.office\.com/webhookb2/([\w@/-]{40,}+)"),
    _rule("token", "cookie", r"""(?i:cookie)\\?["']?: ?\\?["']?([\w.-]++=[^\r\n"'`\\]{8,}+)""", is_opaque),
    # Addresses. A user's name may be an email address, and a password may hold a slash or an @.
    _rule(
        "password",
        "://",
        r"""://(?!git@)(?:(?<!http://)(?<!https://)|(?![^\s:/]{0,200}+:(?:\d{1,5}|port|\$?\{\w+\})/))"""
        r"""[^\s:/"'\[]{0,200}+:"""
        r"""((?:[^\s"@:]|:(?!//)){0,512}+(?:@[^\s"@/?,]{0,512}+(?:/[^\s"@/?,]{0,64}+)?(?=@)){0,8}+)@(?=[\w\[/$<{])(?!sha256:)""",
        _is_no_path,
    ),
    _rule("token", "://", r"://([\w-]{20,200}+)(?::|:\[masked:password\])?@", _has_long_run),
    _rule("token", "key=", r"[?&]key=([\w-]{20,}+)", _has_long_run),
    _rule("password", "@tcp( @unix(", r"""(?<![\w.:-])[\w.-]{1,100}+:(?!//)([^\s"]{1,200}?)@(?:tcp|unix)\("""),
    _rule(
        "password",
        "@",
        r"""(?<![\w.:/@-])(?!mailto|sip)[\w.-]{1,100}+:([^\s"@:/]{6,200}+)@(?!sha256)[\w.-]++(?::\d{2,5}|/\w)""",
        is_random,
    ),
    _rule(
        "password",
        "sqlplus oracle: expdp impdp",
        r"(?:sqlplus(?: -\w+)*+ |[ei][xm]pdp |oracle:\w++:)\w++/([^\s@\"'`]++)",
    ),
    _rule("password", ":5432: :6432: :5439:", r":(?:5432|6432|5439):[\w*-]++:[\w*.@-]++:([^\s\"'`]++)"),
    _rule("password", "password= pwd=", r"""(?i:; ?(?:password|pwd))=(?![{"'])([^;\n"`=]{1,200}+);"""),
    # Commands
    _option("mysql mariadb", r"(?:mysql(?!d\b)\w*+|mariadb[\w-]*+)(?=(?: [\w.]++)?\s++[-\\])", "-p"),
    _rule("password", "sshpass", rf"sshpass -p ?{_ARGUMENT}"),
    _option("mongo", r"mongo(?:sh|dump|restore|export|import)?(?! -p \d)", "-p ?"),
    _option("login", r"(?:docker|podman|registry|az|oc|cf|skopeo) login", "-p[ =]?"),
    _option("sqlcmd bcp mosquitto_ ipmitool", r"sqlcmd|bcp|mosquitto_[ps]ub|ipmitool", "-P ?"),
    _option("redis-cli valkey-cli", "(?:redis|valkey)-cli", "-a |(?i:auth) "),
    _option("ldap", r"ldap(?:search|add|modify|delete|whoami|passwd)", "-w ?"),
    _option("curl", "curl", rf"""(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =])\\?["']?{_USER}:"""),
    _option("http", "https?", rf"(?:-a|--auth)[ =]{_USER}:"),
    _rule("token", "vault", rf"vault login {_ARGUMENT}", is_random),
    _option("smbclient", "smbclient", r"""-U ?["']?[^\s%]{1,100}+%"""),
    _option("rabbitmqctl", "rabbitmqctl", r"(?:add_user|change_password) \S{1,100}+ "),
    _option("htpasswd", "htpasswd", r"-[a-zA-Z]{0,3}b[a-zA-Z]{0,3} \S{1,200}+ \S{1,100}+ "),
    _option("openssl", "openssl", "pass:"),
    _rule("password", "securestring", rf"(?i:ConvertTo-SecureString)(?: -String)? {_ARGUMENT}"),
    _rule(
        "password",
        "-stdin sudo chpasswd",
        r"echo (?:-n )?(?=[^|\n]{1,200}\| ?(?:sudo -S|(?:sudo )?chpasswd|[^|\n]{1,200}--password-stdin))" + _ARGUMENT,
    ),
    # SQL, code and prose
    _rule("password", "password", rf"(?i:set password for \S{{1,200}}+ ?= ?(?:password\()?){_ARGUMENT}"),
    _rule("password", "password", r"(?<!\S)`?([^\s`]{6,200}+)`? (?:as|is) the (?:\w+ )?password", is_random),
    _rule("password", "identified", rf"""(?i:identified (?:with \w++ )?by) (?=["']){_ARGUMENT}"""),
    _rule("password", "identified", rf"(?i:user \S{{1,100}}+ identified by) (?!PASSWORD|RANDOM){_ARGUMENT}"),
    _rule("password", "auth", r"""(?i:auth)(?: ?= ?)?\(["'][^"'\n]{1,100}+["'], ?["']([^"'\n]{1,200}+)["']\)"""),
    _rule(
        "password",
        "login cred user",
        rf"(?i:login|credentials|creds|user(?:name)? ?/ ?pass(?:word)?)(?: are| is| with| as|:)?\**+ "
        rf"`?[\w.@-]{{1,64}}+`?(?: / |[/:])`?(?P<bare>{BARE})",
        _is_no_address,
    ),
]
