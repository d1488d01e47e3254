"""Invented incidents of a booking system, seen only in its logs: JSON lines, Java lines with stack traces, and text.

Every service logs users' names, ids and a chronic error. Callers log their own errors, often more than the struck
service does, and under some faults that one logs nothing. Several faults come in pairs that look alike.
"""

import json
import random
import uuid

CALLS = {
    "gateway": ["booking", "search", "accounts"],
    "booking": ["seats", "payments", "mailer"],
    "search": ["routes", "prices"],
    "seats": [],
    "payments": ["ledger"],
    "accounts": [],
    "routes": [],
    "prices": [],
    "mailer": [],
    "ledger": [],
}
POOL = "SQLTransientConnectionException: HikariPool-1 - Connection is not available, request timed out after {n}ms"
FAILED, TIMED_OUT = "responded with status 500", "did not answer: read timed out after {n} ms"
# What the struck service logs, and what its callers say of it.
FAULTS = {
    "null_reference": (['NullPointerException: Cannot invoke "{Word}.getId()" because "{word}" is null'], FAILED),
    "bad_index": (["IndexOutOfBoundsException: Index {n} out of bounds for length {n}"], FAILED),
    "slow_query": ([POOL, "slow query took {n} ms: select * from {word} where owner = ?"], TIMED_OUT),
    "connection_leak": ([POOL, "Connection leak detection triggered for conn{n} on thread exec-{n}"], TIMED_OUT),
    "wrong_password": (["SQLException: Access denied for user '{word}'@'10.2.0.{n}' (using password: YES)"], FAILED),
    "missing_column": (["SQLSyntaxErrorException: Unknown column '{word}' in 'field list'"], FAILED),
    "missing_table": (["SQLSyntaxErrorException: Table 'app.{word}' doesn't exist"], FAILED),
    "heap_exhausted": (["OutOfMemoryError: Java heap space", "GC pause of {n} ms"], TIMED_OUT),
    "disk_full": (["IOException: No space left on device: /data/{word}.tmp"], FAILED),
    "flag_flipped": (["feature {word} switched off, returning an empty list"], None),
    "hung": ([], TIMED_OUT),
    "port_closed": ([], "is unreachable: connection refused"),
}
WORDS = ["order", "ticket", "coupon", "station", "invoice", "contact", "train", "voucher"]


def generate(each=8, seed=0):
    chance = random.Random(seed)
    return [_incident(chance, fault, chance.choice(list(CALLS)[1:])) for fault in FAULTS for _ in range(each)]


def _incident(chance, fault, struck):
    own, told = FAULTS[fault]
    word = chance.choice(WORDS)
    events = {service: _routine(chance, service) for service in CALLS}
    for message in own * chance.randint(1, 4):
        text = message.format(n=chance.randrange(1, 250), word=word, Word=word.title())
        events[struck].append(("ERROR" if "Exception" in text or "Error" in text else "INFO", text))
    callee = struck
    while told and (caller := next((one for one in CALLS if callee in CALLS[one]), None)):
        for _ in range(chance.randint(3, 12)):
            events[caller].append(("ERROR", f"call to {callee} {told.format(n=chance.randrange(9000))}"))
            events[caller].append(("WARN", f"request failed for user {_name(chance)}, status=502"))
        callee = caller
    if chance.random() < 0.3:
        events[chance.choice(list(CALLS))].append(("WARN", f"could not parse the header x-{_name(chance)}"))
    return {
        "symptom": "Customers see errors",
        "evidence": {f"service:{one}": {"logs": _log(chance, one, events[one])} for one in CALLS},
        "cause": {"entity": f"service:{struck}", "fault": fault},
    }


def _name(chance):
    return "".join(chance.choice("bdklmnrst") + chance.choice("aeiou") for _ in range(3))


def _routine(chance, service):
    events = [("ERROR", "metrics push failed: connection reset by peer")] * chance.randrange(3)
    for _ in range(chance.randint(10, 40)):
        path = f"/api/{service}/{chance.choice(WORDS)}/{chance.randrange(10**5)}"
        events.append(("INFO", f"GET {path} status=200 in {chance.randrange(400)}ms"))
        events += [("INFO", f"session opened for {_name(chance)} from 10.1.{chance.randrange(250)}.7")] * (
            chance.random() < 0.3
        )
        events += [("INFO", f"call to {callee} ok") for callee in CALLS[service] if chance.random() < 0.3]
    return events


def _log(chance, service, events):
    lines, style = [], list(CALLS).index(service) % 3
    for level, text in chance.sample(events, len(events)):
        when = "2026-03-{}T10:{}:{}.{}Z".format(*(chance.randint(10, 28) for _ in range(4)))
        trace = str(uuid.UUID(int=chance.getrandbits(128)))
        frames = [
            f"\tat com.acme.{service}.{one.title()}Service.load({one.title()}Service.java:{chance.randrange(400)})"
            for one in chance.sample(WORDS, 6)
        ]
        stack = frames if "Exception" in text else []
        if style == 0:
            fields = {"ts": when, "level": level.lower(), "msg": text, "trace_id": trace, "stack": "\n".join(stack)}
            lines.append(json.dumps(fields))
        elif style == 1:
            lines += [
                f"{when} {level} 1 --- [nio-8080-exec-{chance.randrange(20)}] c.a.{service}.Handler : {text}",
                *stack,
            ]
        else:
            lines += [f"{when} [{level}] [{trace[:8]}] {text}", *stack]
    return "\n".join(lines)
