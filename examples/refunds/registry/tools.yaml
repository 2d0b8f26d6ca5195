tools:
  - name: refund
    version: 1.0.0
    description: Refund part or all of an order.
    effect: external
    risk: high
    lock: [order_id]
    input_schema:
      type: object
      properties:
        order_id: {type: string}
        amount: {type: number, exclusiveMinimum: 0}
      required: [order_id, amount]
    # The runtime looks the order up and states this. The model cannot set it.
    facts_schema:
      type: object
      properties:
        order_id: {type: string}
        owner: {type: string, minLength: 1}
      required: [order_id, owner]
