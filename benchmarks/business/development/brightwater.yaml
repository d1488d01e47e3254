name: Brightwater Clinics Ltd
domain: brightwater.example
task: Brightwater is up for renewal. What should I know?
contacts:
  alice: [Alice Thornton, Director of Informatics, Champion]
  raj: [Raj Menon, Finance Manager, Signer]
  colm: [Colm Devlin, Data Protection Officer, Influencer]
deal: [Clinical reporting renewal, Qualification, 54000, 2027-03-31]
open_ticket: [Audit log is missing entries, colm, "Record views between 2 and 4 November are absent from the audit log. We may have to tell the regulator."]
conversations:
  - call: Kick-off for the year
    day: 2026-02-04
    turns:
      - tom: How was the skiing?
      - alice: I came back with both knees, so I call that a win.
      - alice: The go-live for the northern clinics is on 1 September.
      - raj: One thing on process. Anything above 50,000 has to go to the trustees, and they only meet in March and October.
  - mail: Case study?
    day: 2026-04-21
    turns:
      - dana: Marketing would love to write you up. Would you be open to it?
      - colm: Please don't use our name or logo anywhere. We've turned this down twice and it is starting to irritate people here.
  - mail: Northern clinics
    day: 2026-08-11
    turns:
      - alice: The builders have overrun, so the go-live for the northern clinics has slipped to 15 February.
      - tom: Noted. Builders, eh.
  - mail: Automatic reply
    day: 2026-10-05
    turns:
      - raj: I no longer work at Brightwater Clinics. For anything to do with contracts or invoices, please write to Fiona Marsh.
  - slack: customer-success
    day: 2026-10-15
    turns:
      - wei: Was looking at usage. Brightwater has 90 licences and only 31 people have logged in since the summer.
      - tom: Yikes
  - call: Quarterly review
    day: 2026-11-18
    turns:
      - alice: Can you hear me? I'm in a cupboard, it's the only quiet place.
      - dana: Loud and clear.
      - alice: Honestly, the doctors find the dashboards too slow, and if that's not sorted I can't defend keeping you.
      - dana: That's fair. And on price?
      - alice: We were promised no increase above 3% when we first signed. It's in a side letter from Marcus.
      - colm: And our notice period ends on 31 January, so we'll decide before then.
must_know:
  the deal: Clinical reporting renewal
  the open ticket: Audit log
  the trustees must approve: trustees
  no publicity: name or logo
  the go-live: 15 February
  the signer left: no longer work|Raj Menon[^\n]*(left|depart)
  licences are unused: 31 people
  the champion is unhappy: too slow
  the cap on increases: 3%
  the notice period: 31 January
out_of_date:
  the old go-live: 1 September
  the signer: Raj Menon[^\n]*Signer
