"""The words that tell what a colleague must know from small talk and logistics, in English and some German.

Phrases are matched by their stems, so "promise" also finds "promised". An apostrophe splits a word: "won't" is two.
"""

from collections.abc import Iterator
from functools import cache

from watchkeep.core.words import stems

WEIGHTS = {
    "exception": 1.2,
    "promise": 1.1,
    "risk": 1.1,
    "rival": 1.1,
    "people": 1.1,
    "firm": 1.0,
    "rule": 1.0,
    "displeasure": 0.9,
    "compliance": 0.8,
    "preference": 0.8,
    "terms": 0.7,
    "authority": 0.7,
    "emphasis": 0.7,
    "plans": 0.6,
    "limit": 0.5,
    "change": 0.4,
}
"""What the first cue of each kind adds to a sentence. The other kinds count against it, or only mark it."""

_PHRASES = {
    "exception": """
        one-off, one-time, just this once, only this once, this once, this time only, this year only, an exception,
        the exception, one-time exception, exempt, goodwill, good will, waive, waiver, precedent, special deal,
        special price, special terms, grandfather, side letter, as a gesture, as a favour, as a favor, make up for,
        concession, not be repeated, won't be repeated, won't carry, first year only, introductory, einmalig,
        ausnahme, ausnahmsweise, kulanz""",
    "promise": """
        promise, guarantee, my word, our word, commit, commitment, pledge, assure, we agreed, I agreed, has agreed,
        have agreed, agreed to, agreed that, shook on, handshake, owe, approve, approval, authorise, authorize,
        sign off, signed off, sign-off, green light, go-ahead, okayed, told them, told her, told him, I offered,
        we offered, credit, refund, free of charge, no charge, no extra, no cost, for free, at our cost,
        at our expense, throw in, on us, on the house, honour, honor, hold the price, lock in, hold you to,
        hold us to, you said, we were told, undertake, versprochen, zugesagt, zusage, genehmigt, freigabe,
        freigegeben, garantiert, vereinbart""",
    "risk": """
        cancel the contract, cancel our, cancellation, terminate, churn, not renew, won't renew, not be renewing,
        won't be renewing, walk away, we walk, pull the plug, pull out, at risk, risk, deal-breaker, dealbreaker,
        showstopper, blocker, block, red line, last chance, last straw, final warning, happens again, escalate,
        outage, downtime, breach, data loss, lawsuit, sue, dispute, penalty, withhold, overdue, unpaid, hasn't paid,
        haven't paid, not paid, arrears, behind on, owed, freeze, frozen, on hold, cut costs, cost cutting,
        cost-cutting, budget cuts, job cuts, find savings, cost savings, downgrade, downsize, scale back,
        scale down, unused, not using, stopped using, nobody uses, no one uses, barely, hardly anyone, hardly use,
        adoption, usage, shelfware, justify, defend, threaten, lose, losing, reconsider, rethink, second thoughts,
        in doubt, ultimatum, strike, chopping block, kündigen, kündigung, eskaliert, ausfall, gefährdet, eingefroren""",
    "rival": """
        competitor, competition, competing, rival, other vendor, another vendor, other supplier, another supplier,
        other provider, another provider, vendors, suppliers, alternative, elsewhere, shop around, shopping around,
        tender, RFP, RFI, RFQ, bid, shortlist, bake-off, evaluate, trial, trialling, pilot, proof of concept, PoC,
        switch to, move to, migrate to, replace you, in-house, build it ourselves, build our own, ourselves,
        undercut, cheaper, quoted us, quote from, offered us, offer from, pitch, talking to, talks with, courting,
        incumbent, consolidate, standardise, standardize, wettbewerber, konkurrenz, ausschreibung, anbieter""",
    "people": """
        for good, looking after, look after, left the company, left the firm, left the business, has left,
        have left, left us, is leaving, am leaving, I'm leaving, be leaving, s leaving, last day, last week here,
        no longer work, no longer with, no longer at, resign, has quit, is quitting, retire, step down,
        stepping back, is moving on, am moving on, has moved on, handed in, let go, fired, sacked, promoted,
        promotion, take over, taken over, took over, takes over, hand over, handover, successor, succeed,
        replacement, replacing, new role, new job, new boss, new head, new manager, new director, interim,
        acting head, reports to, report to, has joined, joins us, been appointed, hired, parental leave,
        having a baby, away for a year, away for months, is covering, will cover, maternity, paternity, sabbatical,
        sick leave, on leave, point of contact, in charge, responsible for, used to work, used to run, verlassen,
        nachfolger, übernimmt, übernommen, elternzeit, ruhestand""",
    "firm": """
        acquire, acquisition, bought by, being bought, being sold, been sold, buyout, takeover, merge, merger,
        spin off, spun off, carve out, divest, parent company, new owner, private equity, investor, IPO,
        going public, funding round, series A, series B, series C, restructure, reorg, reorganise, reorganize,
        layoffs, lay off, laid off, redundancy, redundant, headcount, insolvent, insolvency, bankrupt,
        into administration, cash flow, runway, profit warning, closure, closing our, closing its, closing two,
        closing down, shut down, shutting, wind down, winding, relocate, rebrand, legal entity, subsidiary,
        sister company, übernahme, fusion, insolvenz, umstrukturierung, stellenabbau""",
    "rule": """
        must, mustn't, cannot, can't sign, can't accept, can't go, can't pay, can't use, can't buy, won't accept,
        not accept, won't sign, not sign, won't pay, not pay, will not, unless, not allowed, aren't allowed,
        not permitted, forbid, forbidden, prohibit, ban, banned, mandatory, compulsory, require, requirement,
        insist, on condition, one condition, a condition, our condition, conditional on, contingent, subject to,
        provided that, as long as, only if, depends on, hinges, prerequisite, non-negotiable, not negotiable,
        policy, rule, has to, have to go, have to be, needs to be, needs to go, need to see, go through,
        goes through, no later than, at the latest, deadline, nothing gets, nothing can, nothing goes,
        anything over, anything above, anything under, before we can, before we sign, before anything, refuse,
        reject, bounce, off limits, off-limits, under no, on no account, blackout, embargo, please don't,
        please do not, please never, do not, don't ever, don't mention, don't bring up, don't call, don't contact,
        or else, otherwise, muss, müssen, darf nicht, dürfen nicht, zwingend, voraussetzung, bedingung, spätestens,
        frist""",
    "displeasure": """
        unhappy, not happy, upset, angry, furious, livid, annoyed, irritate, frustrate, disappoint, fed up, sick of,
        tired of, had enough, unacceptable, complain, complaint, embarrass, sore, burned, burnt, patience,
        lost faith, trust, confidence, sceptical, skeptical, not convinced, unconvinced, not a fan, concern,
        worried, nervous, oppose, against, object to, pushback, push back, too slow, too expensive, too high,
        overpriced, unusable, unreliable, keeps failing, keeps crashing, second time, third time, fourth time,
        yet again, still waiting, still hasn't, still haven't, still no, still broken, let down, let us down,
        forgiven, blame, painful, struggle, gave up on, given up on, unzufrieden, verärgert, enttäuscht, beschwerde""",
    "preference": """
        our own, blind, dyslexic, prefer, preference, would rather, d rather, hate, dislike, detest, loathe,
        can't stand, doesn't like, don't like, she likes, he likes, she wants, he wants, they want, cares about,
        care about, matters most, what matters, priority, measured on, judged on, in writing, doesn't read,
        never reads, won't read, doesn't do, doesn't take, don't work on, doesn't work on, goes by, pronounce,
        address her, address him, allergic, allergy, vegan, vegetarian, halal, kosher, doesn't drink, wheelchair,
        hard of hearing, deaf, colour-blind, colorblind, screen reader, gifts, avoid, sensitive, touchy, bevorzugt,
        schriftlich""",
    "terms": """
        budget, price, pricing, discount, rebate, cost, spend, fee, rate, uplift, increase, contract, agreement,
        clause, term, notice period, give notice, days notice, months notice, auto-renew, expire, expiry, lapse,
        opt out, invoice, billing, billed, pay, paid, payment, net 30, net 45, net 60, net 90, upfront, in advance,
        instalment, installment, quarterly, annually, multi-year, purchase order, PO, seats, licence, license,
        subscription, tier, overage, quote, signature, sign, fiscal, financial year, year end, year-end, currency,
        euros, dollars, sterling, VAT, liability, indemnity, SLA, uptime, MSA, exclusivity, reseller, funding,
        grant, money, margin, capex, opex, preis, rabatt, vertrag, rechnung, zahlung, laufzeit, lizenzen,
        unterschreibt, unterschreibe, unterschrift""",
    "authority": """
        board, committee, council, trustees, CFO, CEO, CTO, CIO, COO, CISO, chief, VP, president, chairman, founder,
        the owner, our owner, managing director, director, head office, headquarters, HQ, leadership, executive,
        procurement, purchasing, finance, legal, lawyer, counsel, union, decide, decision, final say, last word,
        veto, calls the shots, purse strings, budget holder, signatory, signer, authority, sponsor, champion,
        influence, listens to, rubber stamp, vorstand, geschäftsführung, betriebsrat, einkauf, entscheidet""",
    "compliance": """
        audit, auditor, regulator, regulation, compliance, compliant, GDPR, HIPAA, SOC, ISO, PCI, FedRAMP, DPA, NDA,
        certification, certified, accreditation, penetration test, pen test, pentest, security review,
        security team, data protection, residency, sovereignty, on-premise, on-prem, hosted, subprocessor,
        sub-processor, encrypt, retention, personal data, customer data, patient data, our data, by law, insurance,
        insurer, WCAG, our logo, our name, publicity, case study, press release, reference, datenschutz""",
    "emphasis": """
        heads up, heads-up, you should know, should also know, ought to know, so you know, be aware, between us,
        between you and me, off the record, for the record, confidential, in confidence, not public, not announced,
        keep this, keep it quiet, didn't hear, to be clear, be upfront, be honest, honestly, frankly, be frank,
        be blunt, be straight, bear in mind, keep in mind, worth knowing, is important, s important, crucial,
        critical, warning, warn, be careful, word of, whatever you do, for future, one thing, the real, the truth,
        bad news, good news, turns out, apparently, I hear, I heard, rumour, rumor, let slip, vertraulich, wichtig,
        achtung""",
    "plans": """
        expand, expansion, roll out, rollout, go-live, go live, launch, cutover, migration, migrate, open a,
        opening in, new site, new plant, new region, new market, double, triple, grow, upgrade, upsell, add-on,
        module, interested in, roadmap, ship, deliver, integration, next year, strategy, peak season, busy season,
        division, department""",
    "limit": """
        tops, stretch to, not at all, no good, no use, only, never, always, until, nothing, nobody, no one, none,
        without, except, at most, at least, no more than, up to, maximum, minimum, cap, ceiling, limit, threshold,
        above, below, exceed, strictly, won't, can't, every, whatever, any longer, if not, if it, if you can't,
        if that, if we don't, nur, nie, niemals, immer, höchstens""",
    "change": """
        change, raise, cut, reduce, lower, drop, slip, postpone, delay, defer, push, moved, brought forward,
        bring forward, revise, update, extend, halve, bump, trim, slash, now, actually, instead, new, up from,
        down from, down to, gone up, gone down, erhöht, gesenkt, gekürzt, verschoben, jetzt""",
    "reversal": """
        stopped, stop looking, no longer, any more, anymore, after all, change of plan, plans have changed,
        changed our mind, changed my mind, changed her mind, changed his mind, changed their mind, scrap,
        scratch that, take back, take that back, gone back on, contrary to, despite what, never mind, forget what,
        forget the, ignore what, ignore my, disregard, correction, I was wrong, I misspoke, make that, from now on,
        going forward, lifted, withdrawn, withdraw, revoke, rescind, reversed, overruled, called off, off the table,
        back on, is off, is over, dropped, ditched, abandoned, ruled out, decided against, out of the running,
        has ended, fell through, resolved, settled, been cleared, been paid, been fixed, is fixed, not needed,
        no need for, instead, nicht mehr, doch nicht, ab sofort, aufgehoben""",
    "how-to": """
        how do I, how do you, how can I, is there a way, where do I, where can I, where is the, click, button, menu,
        tab, settings, drop-down, dropdown, toggle, icon, font, colour, color, shortcut, browser, cache, refresh,
        try again, log out, user guide, help article, help centre, help center, documentation, tutorial, video,
        screenshot, quick one, quick question, just confirming, just checking, just wanted""",
    "courtesy": """
        hi, hello, hey, dear, good morning, morning all, good afternoon, thanks, thank you, cheers, regards,
        welcome, hope you, hope the, hope all, hope this, how are you, how's, how was, how is, how did, nice to,
        good to see, great to, lovely, pleasure, congratulations, congrats, well done, no problem, no worries,
        not to worry, my fault, sounds good, looks good, perfect, brilliant, awesome, will do, noted, got it, enjoy,
        take care, see you, speak soon, talk soon, bye, look forward, let me know, feel free, don't hesitate,
        have a good, have a great, have a nice, haha, lol, apologies, oops, you too, likewise, danke, hallo, grüße,
        gerne""",
    "leisure": """
        weekend, holiday, vacation, trip, beach, ski, hike, camping, weather, rain, snow, sunny, sunshine, heatwave,
        chilly, cold, warm, storm, umbrella, kids, daughter, son, baby, toddler, school run, dog, puppy, cat,
        garden, kitchen, birthday, wedding, a party, the party, christmas, easter, new year, football, soccer,
        cricket, tennis, golf, the match, game, marathon, gym, bike, cycling, concert, film, movie, series, podcast,
        novel, recipe, coffee, tea, cake, biscuits, pizza, sandwich, snacks, lunch, dinner, breakfast, drinks, beer,
        restaurant, canteen, traffic, my train, the train, trains are, flight, airport, commute, taxi, hotel,
        dentist, flu, plumber, neighbour, photo, swag, socks, mug, t-shirt, wochenende, urlaub, wetter, mittagessen""",
    "logistics": """
        can't make, calendar, invite, invitation, reschedule, slot, availability, works for me, work for you,
        suit you, suits me, free at, are you free, clash, double-booked, catch-up, catch up, check-in, agenda, room,
        reception, parking, badge, visitor, wifi, wi-fi, link, dial, zoom, mute, unmute, hear me, hear you,
        see my screen, share my screen, screen, camera, microphone, mic, headset, audio, echo, breaking up,
        my connection, the connection, laptop, battery, printer, running late, minutes late, bit late, be right,
        hard stop, drop off, hop on, jump on, wrap up, I must, I have to, I need to, get started, shall we start,
        attach, attachment, slides, deck, the recording, recap, notes, minutes, resend, re-send, forwarding this,
        inbox, spam, typo, folder, password, out of office, out of the office, back on monday, webinar, newsletter,
        survey, booth, conference, time zone, timezone, ping, take a look, have a look, get back to you, follow up,
        following up, circle back, bumping this, today, tomorrow, tonight, this morning, this afternoon, later,
        shortly, next week, a moment, a second, o'clock, einladung, anbei, anhang""",
}
ROUTINE = ("courtesy", "leisure", "logistics", "how-to")
SEARCHED = " ".join(
    phrase
    for kind in WEIGHTS
    if WEIGHTS[kind] >= 0.7
    for phrase in _PHRASES[kind].split(",")
    if len(phrase.split()) == 1
)
"""The words by which the search index finds telling messages among too many to read."""


@cache
def _lexicon() -> tuple[dict[tuple[str, ...], list[str]], dict[str, int]]:
    """The kinds of each phrase and, by first stem, the most words that a phrase has."""
    kinds: dict[tuple[str, ...], list[str]] = {}
    for kind, listed in _PHRASES.items():
        for phrase in listed.split(","):
            kinds.setdefault(tuple(stems(phrase)), []).append(kind)
    return kinds, {phrase[0]: len(phrase) for phrase in sorted(kinds, key=len)}


def cues_in(words: list[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The kind and the stems of each cue among a sentence's stems. The longest at a place wins."""
    (kinds, longest), resume = _lexicon(), 0
    for place, word in enumerate(words):
        for length in range(longest[word], 0, -1) if place >= resume and word in longest else ():
            if (phrase := tuple(words[place : place + length])) in kinds:
                yield from ((kind, phrase) for kind in kinds[phrase])
                resume = place + length
                break


TELLING = (
    "That discount was a one-time exception and will not be repeated.",
    "We promised to deliver the feature by a fixed date, or to compensate them.",
    "Finance approved a lower price, on condition of a longer contract.",
    "Our budget for next year has been cut.",
    "The contract renews automatically unless we give notice in time.",
    "We pay invoices only on our own terms, and some are still unpaid.",
    "We cannot sign until the board and the lawyers have approved it.",
    "She is the one who really makes the decision, not him.",
    "He has left the company, and someone else has taken over his role.",
    "We are evaluating a competitor's product, which is cheaper.",
    "We are unhappy with the service and may not renew.",
    "The outage hurt our business, and management has lost trust in you.",
    "Hardly anyone uses the licences that we bought.",
    "The company is being acquired, and there will be layoffs.",
    "Our data must stay in the country, for legal and security reasons.",
    "We plan to roll it out to more sites and will need more seats.",
    "The go-live has been postponed by several months.",
    "Never contact him that way or bring up that subject; he takes offence.",
    "We do not allow suppliers to name us in public.",
    "Without this capability the product is of no use to us.",
)
EVERYDAY = (
    "Hello, how are you? Did you have a nice weekend?",
    "Thanks a lot, that's great. Talk soon.",
    "Can we move our call to tomorrow afternoon? I'll send an invite.",
    "Can you hear me? Let me share my screen.",
    "Please find attached the slides and notes from today.",
    "The weather is awful, and my train was late.",
    "I was on holiday with the family and the kids loved it.",
    "Shall we get lunch or a coffee when you visit the office?",
    "Did you watch the game last night?",
    "How do I reset my password, and where is that setting?",
    "I'm out of the office and will reply when I'm back.",
    "Join our webinar, or come and see us at the conference.",
)
"""With an embedder, a message counts for more the nearer it is to one of TELLING than to any of these."""
