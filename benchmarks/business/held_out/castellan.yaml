name: Castellan Energía S.A.
domain: castellan.example
task: I'm taking over the Castellan Energía account. Brief me.
contacts:
  ines: [Inés Robledo, Director of Operations, Champion]
  mateo: [Mateo Ferrer, Purchasing Manager, Signer]
  hana: [Hana Sedlak, Security Architect, Influencer]
deal: [Grid monitoring phase two, Proposal, 310000, 2027-02-28]
open_ticket: [Alerts arrive forty minutes late, ines, "Substation alerts reach the control room about forty minutes after the event."]
conversations:
  - mail: Contract length
    day: 2026-03-03
    turns:
      - mateo: Good morning. For phase two we intend a term of five years.
      - dana: Thank you, Mateo. That suits us.
  - call: Security review
    day: 2026-04-28
    turns:
      - hana: Is this being recorded? Fine, just so I know.
      - wei: It is. We can switch it off.
      - hana: No need. So, subcontractors outside the EU are a red line for us. If your support desk in Manila can see our data, there's no deal.
      - wei: Understood, I'll find out.
  - slack: customer-success
    day: 2026-06-09
    turns:
      - tom: Learned the hard way today that Inés and Mateo at Castellan Energía can't stand each other. Meet them separately.
      - dana: lol noted
  - mail: August
    day: 2026-07-14
    turns:
      - ines: The outage on the ninth cost us a fine of 40,000 euros from the regulator, and my chief executive still brings it up.
      - marcus: I understand. As a gesture, and just this once, we'll give you premium support free until December.
  - mail: Phase two paperwork
    day: 2026-10-07
    turns:
      - mateo: Legal has cut the term for phase two to three years.
      - dana: Understood. Anything else from them?
      - mateo: The contract must be in Spanish, and signed on paper before a notary. Electronic signatures are not accepted.
  - call: Steering meeting
    day: 2026-11-25
    turns:
      - ines: Did you try the restaurant I told you about?
      - dana: I did, the octopus was wonderful.
      - ines: From next month Hana is our new Chief Information Security Officer, so she gets a veto.
      - ines: If phase two goes well, our sister company in Chile wants the same thing, and it's twice our size.
must_know:
  the deal: Grid monitoring phase two
  the open ticket: forty minutes
  the red line: Manila|red line
  meet them separately: separately|can't stand
  the fine: 40,?000
  the free support was a one-off: just this once
  the term: three years
  signing needs a notary: notary
  a new veto: Chief Information Security Officer
  the sister company: Chile
out_of_date:
  the old term: five years
