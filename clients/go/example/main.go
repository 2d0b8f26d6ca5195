// An agent with two typed tools. A fixed list of calls stands in for its model.
//
//	admitd serve --dev example/registry --socket /tmp/admitd.sock &
//	ADMITD_SOCKET=/tmp/admitd.sock go run ./example
//
// `go run ./example export` prints registry/tools.json.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"admitd.example/admitd"
	"admitd.example/admitd/toolbox"
)

type Order struct {
	ID string `json:"id" jsonschema:"The order's id"`
}

type Refund struct {
	Order
	Amount float64 `json:"amount"`
}

func main() {
	box := toolbox.New(toolbox.Options{ApprovalWait: toolbox.NoWait})
	toolbox.Register(box, toolbox.Spec{Name: "order_status", Description: "Say where an order is.", Effect: "read"},
		func(_ context.Context, in Order) (string, error) { return in.ID + " has shipped", nil })
	toolbox.Register(box, toolbox.Spec{Name: "refund", Description: "Refund an order.", Effect: "external", Lock: []string{"id"}},
		func(_ context.Context, in Refund) (string, error) { return fmt.Sprint("refunded ", in.Amount), nil })
	if len(os.Args) > 1 && os.Args[1] == "export" {
		must(box.Export(os.Stdout))
		return
	}

	client, err := admitd.New(admitd.Config{Caller: admitd.Caller{Project: "shop", Subject: "agent:support"}})
	must(err)
	defer client.Close()
	session, ctx := box.Open(client), context.Background()
	must(session.Check(ctx))
	for _, call := range [][2]string{
		{"order_status", `{"id": "A1"}`},
		{"refund", `{"id": "A1", "amount": 20}`},
		{"refund", `{"id": "A1", "amount": 200}`},
		{"refund", `{"id": "A1", "amount": 2000}`},
	} {
		result := session.Call(ctx, call[0], call[1])
		fmt.Printf("%s [%s] %s\n", call[0], result.ErrorType, result.Text)
	}
	must(session.Close())
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
