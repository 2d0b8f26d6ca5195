name: shop

roles:
  support: {level: danger, permissions: ["tool.call:*"]}

projects:
  shop:
    bindings:
      agent:support: support

# A refund that matches neither rule needs approval.
rules:
  - id: small-refunds
    tools: [refund]
    when: args.amount > 0 && args.amount <= 50
    then: allow
  - id: huge-refunds
    tools: [refund]
    when: args.amount > 1000
    then: deny
    message: Refunds end at 1,000.
