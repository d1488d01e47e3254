import math

import numpy as np
import pytest

from tests.diagnosis.conftest import ALERT, MOVES
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.episodes.models import Cause


def faults(diagnosis):
    return [hypothesis.cause.fault for hypothesis in diagnosis.hypotheses]


@pytest.mark.parametrize("form", ["windows", "numbers", "flags"])
def test_four_look_alikes_are_told_apart_and_a_fifth_is_unknown(lab, form):
    lab.history(form)
    for fault in MOVES:
        answer = lab.ask(fault, form)
        assert (answer.verdict, faults(answer)[0]) == ("likely", fault)
        assert all(rival.ruled_out for rival in answer.hypotheses[1:])
        assert sum(hypothesis.confidence for hypothesis in answer.hypotheses) <= 1.001
    new = lab.ask("new", form)
    assert (new.verdict, new.unknown, len(new.hypotheses)) == ("unknown", "novel", 4)


def test_the_answer_carries_what_is_needed_to_act(shop):
    shop.history(each=2)
    shop.memory.graph.state("service:checkout", "owned_by", "team:old", valid_from="2025-01-01")
    shop.memory.graph.state("service:checkout", "owned_by", "team:shop", valid_from="2026-06-01")
    mended = shop.closed("leak", shop.windows("leak"), fixed_by="on-call")
    shop.closed("leak", shop.windows("leak"), outcome="failed", fix="restart")
    answer = shop.ask("leak")
    lead, rival = answer.hypotheses[:2]
    assert (lead.fix, lead.owner, "on-call" in lead.fixed_by) == ("mend the leak", "team:shop", True)
    assert (lead.track_record.worked, lead.track_record.median_seconds) == (3, 1200)
    assert lead.warnings == ["“restart” failed 1 time"]
    assert answer.episodes[mended].fix == "mend the leak"
    assert "connection_age_s is up from" in rival.ruled_out
    assert {contrast.favours for contrast in rival.contrasts} == {"leading"}


def test_a_fix_that_only_failed_is_never_advice(lab):
    lab.closed("leak", outcome="failed", fix="restart")
    lead = lab.memory.diagnose(ALERT).hypotheses[0]
    assert (lead.fix, lead.warnings) == (None, ["“restart” failed 1 time"])


def test_a_cause_that_proved_wrong_is_no_precedent(lab):
    lab.closed("leak", outcome="failed", reason="wrong_diagnosis")
    assert lab.memory.diagnose(ALERT).unknown == "no_history"


def test_each_kind_of_unknown_says_which_it_is(shop):
    assert shop.ask("leak").unknown == "no_history"
    shop.history(each=2)
    assert shop.ask("healthy").unknown == "healthy"
    assert shop.ask("new").unknown == "novel"
    assert shop.memory.diagnose("the printer is on fire").unknown == "novel"


def test_confidence_grows_with_history(lab):
    seen = []
    for _ in range(4):
        lab.closed("leak", lab.windows("leak"))
        seen.append(lab.ask("leak"))
    assert [answer.verdict for answer in seen] == ["unsure", "unsure", "likely", "likely"]
    assert seen[0].hypotheses[0].confidence < 0.7


def test_sharing_a_symptom_with_the_only_known_cause_is_not_enough(lab):
    for _ in range(5):
        lab.closed("leak", lab.windows("leak"))
    assert lab.ask("new").verdict == "unknown"


def test_a_vague_symptom_is_unsure_and_names_a_check(lab):
    for fault in ["leak", "missing_index"] * 2:
        lab.closed(fault, lab.numbers(fault), summary=f"{ALERT} on checkout, with many customers waiting")
    answer = lab.memory.diagnose("pool exhausted")
    assert answer.verdict == "unsure"
    assert "connection_age_s" in answer.next_check or "db_cpu_pct" in answer.next_check


def test_an_unobserved_signal_rules_nothing_out(lab):
    lab.history("numbers")
    signals = lab.numbers("leak")
    del signals["service:checkout"]["connection_age_s"], signals["service:checkout"]["db_cpu_pct"]
    answer = lab.memory.diagnose(ALERT, signals=signals)
    assert answer.verdict == "unsure"
    assert {h.cause.fault for h in answer.hypotheses if not h.ruled_out} == {"leak", "missing_index"}
    assert answer.next_check.startswith(("Check connection_age_s", "Check db_cpu_pct"))


def test_signals_beat_the_nearest_text(lab):
    for fault in [*MOVES] * 3:
        lab.closed(fault, lab.windows(fault), summary=f"{ALERT} {'after a deploy' if fault == 'leak' else 'today'}")
    answer = lab.memory.diagnose(f"{ALERT} after a deploy", signals=lab.windows("missing_index"))
    assert answer.episodes[answer.nearest_text].cause.fault == answer.overturned.fault == "leak"
    assert faults(answer)[0] == "missing_index"


def test_of_two_equal_precedents_the_stale_one_loses(lab):
    lab.closed("recent")
    old = lab.closed("ancient", days=900)
    answer = lab.memory.diagnose(ALERT)
    assert faults(answer) == ["recent", "ancient"]
    assert answer.episodes[old].stale


@pytest.mark.parametrize("form", ["windows", "numbers"])
def test_a_fault_seen_on_one_service_is_recognised_on_another(lab, form):
    lab.history(form)
    lead = lab.memory.diagnose(ALERT, signals=getattr(lab, form)("leak", "service:billing")).hypotheses[0]
    assert (lead.cause, lead.seen_on) == (Cause(entity="service:billing", fault="leak"), ["service:checkout"])


def test_a_fault_is_recognised_elsewhere_when_every_service_is_watched(lab):
    def system(fault, struck):
        services = [f"service:{name}" for name in ("a", "b", "c")]
        return {each: lab.windows(fault if each == struck else "healthy", each)[each] for each in services}

    for fault in [*MOVES] * 2:
        lab.closed(fault, system(fault, "service:a"), on="service:a")
    answer = lab.memory.diagnose(ALERT, signals=system("leak", "service:c"))
    assert (answer.verdict, answer.hypotheses[0].cause) == ("unsure", Cause(entity="service:c", fault="leak"))


def test_a_cause_in_a_dependency_moves_to_the_matching_dependency(lab):
    lab.memory.graph.state("service:billing", "depends_on", "db:invoices")
    lab.closed("missing_index", cause=Cause(entity="db:orders", fault="missing_index"))
    assert lab.memory.diagnose(ALERT, about="service:billing").hypotheses[0].cause.entity == "db:invoices"


ODD = [math.nan, math.inf, -1e308, "", {"before": [], "during": []}, {"before": [math.nan], "during": [math.inf, 1]}]


def test_unreadable_signals_change_nothing(shop):
    for number, fault in enumerate([*MOVES] * 2):
        signals = shop.numbers(fault)
        signals["service:checkout"]["odd"] = ODD[number % len(ODD)]
        shop.closed(fault, signals)
    live = shop.numbers("leak")["service:checkout"]
    clean = shop.memory.diagnose(ALERT, signals={"service:checkout": live})
    for value in ODD:
        answer = shop.memory.diagnose(ALERT, signals={"service:checkout": live | {"odd": value}})
        assert answer.hypotheses == clean.hypotheses
        assert "left out 1 signal" in answer.trace[1]


def test_constant_signals_and_changing_types_do_not_decide(lab):
    types = [3, "three", True, {"before": [1, 1], "during": [1, 1]}, 0, 1e25]
    for number, fault in enumerate([*MOVES] * 3):
        signals = lab.windows(fault)
        signals["service:checkout"] |= {"fickle": types[number % 6], "constant": 7}
        lab.closed(fault, signals)
    for value in types:
        signals = lab.windows("retry_storm")
        signals["service:checkout"] |= {"fickle": value, "constant": 7}
        answer = lab.memory.diagnose(ALERT, signals=signals)
        assert (faults(answer)[0], answer.unknown) == ("retry_storm", None)


def test_pages_of_logs_are_matched_on_the_few_lines_that_differ(lab):
    clues = {"oom": "container OOMKilled", "image": "ImagePullBackOff manifest unknown", "dns": "lookup no such host"}

    def log(fault):
        pick = lab.chance.randrange
        lines = [
            f"2026-05-{pick(10, 28)}T10:{pick(10, 59)}:00Z GET /cart/{pick(999)} id={pick(2**48):x}" for _ in range(150)
        ]
        return "\n".join([*lines, f"Warning pod/web-{pick(2**32):x} {clues[fault]}"])

    for fault in [*clues] * 2:
        lab.closed(fault, summary=log(fault))
    assert [faults(lab.memory.diagnose(log(fault)))[0] for fault in clues] == [*clues]


def test_a_rare_cause_is_found_in_a_long_history(lab):
    with lab.memory.batch():
        rare = [lab.closed("leak", lab.numbers("leak")) for _ in range(2)]
        for fault in ["missing_index", "retry_storm"] * 140:
            lab.closed(fault, lab.numbers(fault))
    assert sorted(lab.ask("leak", "numbers").hypotheses[0].precedents) == sorted(rare)
    assert lab.ask("retry_storm", "numbers").hypotheses[0].track_record.worked == 140


def test_post_mortems_with_no_named_cause_are_precedents(lab, shared):
    for path in sorted((shared / "formats" / "postmortems").glob("*.md")):
        lab.memory.import_file(path)
    for symptom in ("Prometheus outage", "Prometheus is down and keeps restarting"):
        answer = lab.memory.diagnose(symptom)
        assert answer.verdict == "unsure"
        assert all("Prometheus" in answer.episodes[h.precedents[0]].summary for h in answer.hypotheses[:3])


@pytest.mark.parametrize("named", [False, True], ids=["causes in prose", "one cause, unalike each time"])
def test_a_symptom_that_has_nothing_to_do_with_any_precedent_is_unknown(lab, named):
    cause = Cause(fault="overload") if named else Cause(description="A node ran out of memory")
    summaries = ["Notebook servers crashed during the lecture", "Cluster nodes failed one after another"]
    for summary in [*summaries, "Scheduler stopped placing pods", "Uploads hang for students", "Grader is slow"]:
        lab.closed("overload", summary=summary, cause=cause)
    for symptom in ("Certificate expires soon", "Mail queue backlog"):
        answer = lab.memory.diagnose(symptom)
        assert (answer.verdict, answer.unknown) == ("unknown", "novel")
    assert lab.memory.diagnose(summaries[0]).verdict != "unknown"


def test_an_incident_with_no_cause_is_cited_but_never_likely(lab):
    episodes = [lab.closed(None, cause=None) for _ in range(6)]
    answer = lab.memory.diagnose(ALERT)
    assert (answer.verdict, answer.hypotheses[0].cause) == ("unsure", Cause())
    assert answer.hypotheses[0].precedents == episodes[-1:]


def test_bad_questions_are_refused(mem):
    with pytest.raises(InvalidInput, match="give a symptom"):
        mem.diagnose(" ")
    with pytest.raises(InvalidInput, match="64 KiB"):
        mem.diagnose("x" * 70_000)
    with pytest.raises(InvalidInput, match="must be a number"):
        mem.diagnose("slow", signals={"service:a": {"cpu": {"after": [1]}}})
    with pytest.raises(NotFound, match="service:typo"):
        mem.diagnose("slow", about="service:typo")


def test_any_mix_of_odd_signals_gives_a_well_formed_answer(lab):
    pick = lab.chance.choice
    numbers = [0, 1, -1, 5e-324, 1e30, -1e30, 1e308, math.nan, 99.9]

    def signals():
        def value():
            window = {side: [pick(numbers) for _ in range(pick(range(4)))] for side in ("before", "during")}
            return pick([pick(numbers), window, window, pick([True, False, "high", " "])])

        return {pick(["service:a", "service:b", "bare"]): {pick("xyz"): value() for _ in range(3)} for _ in range(2)}

    for _ in range(60):
        with np.errstate(divide="raise", over="raise", invalid="raise"):
            answer = lab.memory.diagnose(pick([ALERT, "?!", "1" * 60_000]), signals=signals())
        confidences = [hypothesis.confidence for hypothesis in answer.hypotheses]
        assert confidences == sorted(confidences, reverse=True)
        assert all(0 <= confidence <= 1 for confidence in confidences)
        cause = pick([None, Cause(fault=pick("pq")), Cause(entity="service:a", fault="r"), Cause(entity="service:b")])
        told = pick([None, "x > 1", "y is high", "no z", "="])
        lab.closed(None, pick([signals(), None]), summary=pick([ALERT, "?"]), cause=cause, discriminator=told)


@pytest.mark.parametrize("form", ["numbers", "flags"])
def test_one_precedent_each_is_enough_to_see_that_none_fits(lab, form):
    lab.history(form, each=1)
    signals = getattr(lab, form)("new")
    del signals["service:checkout"]["dns_ms"]
    assert lab.memory.diagnose(ALERT, signals=signals).unknown == "novel"
    assert lab.ask("leak", form).verdict == "unsure"


@pytest.mark.parametrize("odd", ["n/a", "NaN", "timed out", 7])
def test_a_flag_that_changes_type_is_unobserved(lab, odd):
    lab.history("flags")
    signals = lab.flags("leak")
    signals["service:checkout"]["pool_size"] = odd
    answer = lab.memory.diagnose(ALERT, signals=signals)
    assert (answer.verdict, answer.hypotheses[0].cause.fault) == ("likely", "leak")


def test_a_fault_that_moves_keeps_its_rivals(lab):
    lab.history(each=1)
    answer = lab.memory.diagnose(ALERT, about="service:billing", signals=lab.windows("leak", "service:billing"))
    lead, *rivals = answer.hypotheses
    assert (lead.cause.entity, lead.cause.fault) == ("service:billing", "leak")
    assert len(rivals) == 3 and all(rival.ruled_out for rival in rivals)


def test_a_contradicted_precedent_ranks_below_one_that_never_looked(lab):
    lab.closed("leak", {"service:checkout": {"deployed": True}})
    lab.closed("missing_index", {"service:checkout": {"seq_scans": True}})
    for seen, fault in ((True, "missing_index"), (False, "leak")):
        answer = lab.memory.diagnose(ALERT, signals={"service:checkout": {"seq_scans": seen}})
        assert answer.hypotheses[0].cause.fault == fault


def test_one_precedent_is_recognised_on_a_neighbour_with_no_graph(lab):
    def system(struck, spared):
        return lab.windows("low_ceiling") | lab.windows("missing_index", struck) | lab.windows("healthy", spared)

    lab.closed("missing_index", system("db:a", "db:b"), cause=Cause(entity="db:a", fault="missing_index"))
    answer = lab.memory.diagnose(ALERT, about="service:checkout", signals=system("db:b", "db:a"))
    assert answer.suspects[0].entity == answer.hypotheses[0].cause.entity == "db:b"
