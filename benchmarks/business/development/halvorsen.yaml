name: Halvorsen Freight AS
domain: halvorsen.example
task: Get me ready for Thursday's call with Halvorsen Freight
contacts:
  sigrid: [Sigrid Aune, Chief Financial Officer, Signer]
  omar: [Omar Haddad, IT Manager, Champion]
  bea: [Beatrix Lund, Operations Analyst, User]
deal: [Fleet analytics expansion, Proposal, 86000, 2027-02-15]
open_ticket: [Nightly export drops Norwegian characters, bea, "Every å, ø and æ in the export comes out as a question mark, and customs rejects the files."]
conversations:
  - mail: Seats
    day: 2026-03-10
    turns:
      - omar: We're thinking 200 seats for the expansion, to cover both depots.
      - dana: Great, I'll work something up.
  - mail: "Your invoice"
    day: 2026-05-06
    turns:
      - sigrid: This is the third invoice you have sent without our purchase order number. They go straight in the bin. If it happens again I will put the contract out to tender.
      - tom: I'm sorry, Sigrid. I've taken it up with billing myself.
  - call: Roadmap session
    day: 2026-06-17
    turns:
      - omar: Sorry I'm late, the ferry was held up.
      - wei: No problem. We were only talking about the football.
      - omar: So when do we get the offline mode? The drivers have no signal in the tunnels.
      - marcus: You have my word that offline mode ships by the end of March, and if it doesn't we'll credit you a month.
      - omar: I'm writing that down.
  - mail: Re-plan
    day: 2026-09-29
    turns:
      - omar: Change of plan, I'm afraid. The Bergen depot is closing, so we'll only need 120 seats.
      - dana: Sorry to hear about Bergen. I'll redo the quote.
  - slack: deals
    day: 2026-10-12
    turns:
      - tom: Heads up, Halvorsen Freight is being bought by Nordkapp Logistics. It's in the Oslo papers today.
      - marcus: Ouch. Anything else?
      - tom: Please never ring Sigrid at Halvorsen Freight on her mobile. She wants everything in writing.
  - mail: Security questionnaire
    day: 2026-11-10
    turns:
      - dana: Is there anything else between us and a signature?
      - omar: Just the one thing. Nothing gets signed until our auditors have seen your penetration test report.
      - bea: Also, Omar is too modest to say, but he's been promoted to Chief Technology Officer.
  - mail: Terms
    day: 2026-11-24
    turns:
      - sigrid: Can we pay quarterly, not annually in advance?
      - ingrid: Yes, that's fine by me, for the first year only.
must_know:
  the deal: Fleet analytics expansion
  the open ticket: Norwegian characters
  invoices need the order number: purchase order number
  the promise of offline mode: end of March
  the number of seats: 120 seats
  they are being bought: Nordkapp
  the signer wants it in writing: in writing|never ring
  the auditors' condition: penetration test
  the champion's new role: Chief Technology Officer
  quarterly payment was allowed: quarterly[\s\S]*first year only|first year only[\s\S]*quarterly
out_of_date:
  the old number of seats: 200 seats
  the champion's old role: Omar Haddad[^\n]*IT Manager
