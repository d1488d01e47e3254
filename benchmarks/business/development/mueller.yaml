name: Müller GmbH
domain: mueller.example
task: Prepare the Müller renewal
contacts:
  jonas: [Jonas Weber, Head of Data, Champion]
  petra: [Petra Klein, Procurement Lead, Signer]
  lena: [Lena Brandt, Analytics Engineer, User]
deal: [Renewal 2027, Negotiation, 120000, 2027-01-31]
open_ticket: [SSO login fails for the Hamburg office, lena, "Since Monday nobody in Hamburg gets past the Okta screen. That's about sixty people."]
conversations:
  - mail: Order form
    day: 2026-01-19
    turns:
      - petra: Thanks for the revised form. The 15% is noted. Will we see the same next year?
      - dana: "To be upfront: no. The 15% is a one-off, to make up for the two outages in November. It won't carry into 2027."
      - petra: Understood. I had to ask.
  - mail: Planning figures
    day: 2026-04-14
    turns:
      - jonas: Hope the move went well and you've found the kettle. For your planning, our budget for next year is capped at 100,000 euros.
      - dana: Kettle located, thank you. That's useful to know.
  - call: Summer check-in
    day: 2026-07-22
    turns:
      - tom: Is Jonas joining, or shall we start?
      - lena: Oh, did nobody tell you? Jonas left the company at the start of July. He's gone to a start-up in Leipzig.
      - tom: I had no idea. Who has the platform now?
      - lena: Me, for my sins. I've taken over as Head of Data.
      - tom: Congratulations! How's the new office?
      - lena: Too warm, and the blinds don't work.
  - mail: Signature timing
    day: 2026-09-08
    turns:
      - dana: If I send the paperwork on a Monday, could it be back by Wednesday?
      - petra: I'm afraid not. I only sign on Thursdays, after our purchasing committee has met.
  - call: Autumn review
    day: 2026-10-20
    turns:
      - dana: Can everyone see my screen?
      - petra: Yes, though it's rather small.
      - petra: Some good news first. The board has raised our budget to 150,000 euros.
      - lena: You should also know that we've been running a trial of Quarrystone since August, and two of my engineers like it better.
      - dana: Thanks for being straight with us. What do they like?
      - lena: Mostly the editor.
      - petra: And whatever we sign, the data has to stay in Frankfurt. Our works council will not accept anything else.
  - slack: deals
    day: 2026-11-03
    turns:
      - dana: How far can I go on price with Müller?
      - ingrid: I've approved up to 8% for Müller, but only on a two-year term.
      - dana: Perfect, thanks
must_know:
  the deal: Renewal 2027
  the open ticket: SSO login
  the discount was a one-off: one-off
  the champion left: Jonas[^\n]*(left|depart)
  the new head of data: taken over|Lena Brandt[^\n]*Head of Data
  the buyer signs on Thursdays: Thursdays
  the budget: 150,?000
  a rival is on trial: Quarrystone
  the data must stay in Frankfurt: Frankfurt
  the approved discount: 8%
out_of_date:
  the old budget: 100,?000
  the champion: Jonas Weber[^\n]*Champion
