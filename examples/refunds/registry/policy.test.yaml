caller: {project: shop, subject: agent:support, on_behalf_of: user:customer-1}

tests:
  - name: a small refund of one's own order is ready
    tool: refund
    arguments: &small {order_id: A-1, amount: 100}
    facts: &own {order_id: A-1, owner: user:customer-1}
    expect: ready
    rule: small-refunds

  - name: another customer's order is denied
    tool: refund
    arguments: *small
    facts: &other {order_id: A-1, owner: user:customer-2}
    expect: denied
    rule: own-orders-only

  - name: facts about a different order prove nothing
    tool: refund
    arguments: {order_id: B-2, amount: 10}
    facts: *own
    expect: denied
    rule: own-orders-only

  - name: an agent that works for nobody refunds nothing
    caller: {on_behalf_of: ""}
    tool: refund
    arguments: *small
    facts: *own
    expect: denied
    rule: own-orders-only

  - name: the model cannot state the owner
    tool: refund
    arguments: {order_id: A-1, amount: 10, owner: user:customer-1}
    facts: *other
    expect: denied
    reason: SCHEMA_VIOLATION

  - name: a runtime that states no facts is denied
    tool: refund
    arguments: *small
    expect: denied
    reason: SCHEMA_VIOLATION

  - name: a large refund waits for the supervisor
    steps:
      - &large
        tool: refund
        arguments: {order_id: A-1, amount: 100.01}
        facts: *own
        expect: approval_required
      - approve: user:supervisor
      - {<<: *large, expect: ready}

  - name: splitting a refund does not get around the supervisor
    steps:
      - {tool: refund, arguments: *small, facts: *own, times: 3, expect: ready}
      - {tool: refund, arguments: *small, facts: *own, expect: approval_required, rule: daily-refunds}
      - {tool: refund, arguments: *small, facts: *other, caller: {on_behalf_of: user:customer-2}, expect: ready}
      - wait: 1d
      - {tool: refund, arguments: *small, facts: *own, expect: ready}
