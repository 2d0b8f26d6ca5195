name: refunds

roles:
  support: {level: danger, permissions: ["tool.call:refund"]}
  supervisor: {permissions: ["approve:refund"]}

projects:
  shop:
    bindings:
      agent:support: support
      user:supervisor: supervisor

rules:
  - id: own-orders-only
    tools: [refund]
    when: facts.order_id != args.order_id || facts.owner != caller.on_behalf_of
    then: deny
    message: Customers can be refunded only for their own orders.

  # Larger ones get the default for an agent's external call: a person approves each.
  - id: small-refunds
    tools: [refund]
    when: args.amount <= 100
    then: allow

limits:
  - id: daily-refunds
    tools: [refund]
    per: project
    key: facts.owner
    window: 1d
    max: 300
    amount: args.amount
    then: ask
    message: This would take the customer's refunds over 300 in a day.
