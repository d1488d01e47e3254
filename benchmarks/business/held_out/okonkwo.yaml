name: Okonkwo & Daughters Inc.
domain: okonkwo.example
task: Prepare the Okonkwo & Daughters renewal
contacts:
  ada: [Adaeze Okonkwo, Managing Director, Signer]
  phil: [Philip Garnier, Head of E-commerce, Champion]
  yuki: [Yuki Mori, Merchandising Analyst, User]
deal: [Retail insights 2027, Negotiation, 72000, 2027-01-20]
open_ticket: [Stock forecast double-counts returns, yuki, "Returned items are counted twice, so we under-ordered for the sale."]
conversations:
  - mail: The extra connectors
    day: 2026-02-17
    turns:
      - phil: Lovely to see you at the trade fair. Are the three extra connectors going to show up on a bill at some point?
      - marcus: We've thrown those in for nothing this year as a thank-you for the referral. From January they're charged like everyone else's.
  - call: Spring catch-up
    day: 2026-05-12
    turns:
      - ada: Forgive the noise, they're digging up the road again.
      - dana: I can barely hear it.
      - ada: We can spend 80k on this next year, all in.
      - ada: And I'll say now what I say to every supplier. We don't do multi-year deals. My father got burnt by one and I never will.
  - mail: Peak season
    day: 2026-08-25
    turns:
      - yuki: A reminder that nobody here may touch any system between Black Friday and the tenth of January, upgrades included.
      - wei: Got it, it's in the calendar.
  - mail: Some news
    day: 2026-09-15
    turns:
      - phil: After six years, this Friday is my last day at Okonkwo & Daughters. It's been a pleasure working with you all. Yuki will look after things until they find someone.
      - tom: All the very best, Philip. Keep in touch!
  - call: Renewal planning
    day: 2026-11-05
    turns:
      - dana: Is it still raining there?
      - ada: It has not stopped since Tuesday.
      - ada: Trade has been poor, so what we can spend next year is down to 60k.
      - yuki: Tallyworks have quoted us about half of what you charge.
      - dana: I see. Is it like for like?
      - yuki: Hard to say.
  - slack: deals
    day: 2026-11-12
    turns:
      - dana: Can I waive the onboarding fee for Okonkwo & Daughters' new warehouse?
      - marcus: Go ahead, you have my sign-off.
      - ingrid: FYI Okonkwo & Daughters are 75 days late on the August invoice.
must_know:
  the deal: Retail insights 2027
  the open ticket: double-counts
  the free connectors end: for nothing this year|From January
  no multi-year deals: multi-year
  the freeze: Black Friday
  the champion left: last day|Philip Garnier[^\n]*(left|depart)
  the budget: 60k|60,?000
  a rival's quote: Tallyworks
  the fee was waived: onboarding fee[\s\S]*sign-off|sign-off[\s\S]*onboarding fee
  they pay late: 75 days
out_of_date:
  the old budget: 80k|80,?000
  the champion: Philip Garnier[^\n]*Champion
