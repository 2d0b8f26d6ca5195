// Demo admits calls, and checks the sidecar's digests against its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"admitd.example/admitd"
	"admitd.example/admitd/internal/cmd/recompute"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, argv []string) error {
	admit := (*admitd.Client).Admit
	if len(argv) > 0 && argv[0] == "--wait" {
		admit, argv = (*admitd.Client).AdmitAndWait, argv[1:]
	}
	if len(argv) < 2 || len(argv)%2 != 0 {
		return errors.New("usage: demo [--wait] PROJECT SUBJECT [TOOL ARGUMENTS_JSON]... (with ADMITD_SOCKET set)")
	}
	client, err := admitd.New(admitd.Config{Caller: admitd.Caller{Project: argv[0], Subject: argv[1]}})
	if err != nil {
		return err
	}
	defer client.Close()
	for pair := range slices.Chunk(argv[2:], 2) {
		call := admitd.Call{Tool: pair[0], Arguments: pair[1]}
		decision, err := admit(client, ctx, call)
		if err != nil {
			return err
		}
		if decision.Outcome == admitd.Denied {
			fmt.Println(decision.Outcome, call.Tool, decision.Reason)
			continue
		}
		own, err := recompute.Own(ctx, client, call)
		if err != nil {
			return err
		}
		fmt.Println(decision.Outcome, call.Tool, own.Input, own.Action)
		if theirs := recompute.Stated(decision); own != theirs {
			return fmt.Errorf("the sidecar's digests differ: %v", theirs)
		}
	}
	return nil
}
