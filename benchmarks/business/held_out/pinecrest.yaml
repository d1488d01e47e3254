name: Pinecrest University
domain: pinecrest.example
task: Draft a renewal proposal for Pinecrest University
contacts:
  gwen: [Gwen Abernathy, Registrar, Champion]
  luis: [Luis Ortega, Director of Purchasing, Signer]
  sam: [Samira Qureshi, Systems Administrator, User]
deal: [Campus licence renewal, Negotiation, 98000, 2027-06-30]
open_ticket: [Screen reader cannot use the report builder, sam, "A blind member of staff cannot operate the report builder with JAWS. She has filed a formal complaint."]
conversations:
  - mail: Quote
    day: 2026-02-24
    turns:
      - dana: As discussed, the price per student for the renewal would be $4.10.
      - luis: Received, thanks.
  - call: Term review
    day: 2026-05-19
    turns:
      - gwen: It's graduation week, so if you hear bagpipes, that's why.
      - tom: I was wondering.
      - luis: Bear in mind that our money runs July to June. Whatever isn't invoiced by the fifteenth of June goes back to the state.
      - luis: And state law doesn't let us agree to automatic renewal, so that clause has to come out every time.
  - slack: deals
    day: 2026-08-18
    turns:
      - marcus: The president of Pinecrest University sits on our advisory board and will call our CEO if anything goes wrong. Tread carefully.
      - dana: Good to know
  - mail: Revised quote
    day: 2026-09-22
    turns:
      - dana: Ingrid has agreed to bring the price per student down to $3.60, provided that you act as a reference for us.
      - luis: That's appreciated. I'll take it upstairs.
  - mail: Catching up
    day: 2026-10-27
    turns:
      - tom: I haven't heard from Gwen in a while. Is all well?
      - sam: Gwen retired in September! There was cake. The interim registrar hasn't used your product and asked me why we pay for it.
  - call: Technical session
    day: 2026-11-17
    turns:
      - wei: Shall we wait a minute for the others?
      - sam: I think it's only me.
      - sam: We're moving our student records to Ledgerly next summer, and you don't have a connector for it. That worries me more than the price does.
      - sam: Enrolment's fallen too, from 24,000 to 21,500.
must_know:
  the deal: Campus licence renewal
  the open ticket: Screen reader
  invoice by mid-June: fifteenth of June
  no automatic renewal: automatic renewal
  the president's connection: advisory board
  the price: 3\.60?
  the champion retired: Gwen[^\n]*(retired|left|depart)
  the successor is a sceptic: why we pay
  the missing connector: Ledgerly
  enrolment fell: 21,?500
out_of_date:
  the old price: 4\.10?\b
  the champion: Gwen Abernathy[^\n]*Champion
