package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"admitd.example/admitd"
)

const project, subject, session = "bench", "agent:coder", "s1"

func connectAdmitd() decider {
	client, err := admitd.New(admitd.Config{
		Socket: *socket, NoMerge: *noMerge, Timeout: time.Minute,
		Caller: admitd.Caller{Project: project, Subject: subject, Session: session},
	})
	if err != nil {
		log.Fatal(err)
	}
	return func(calls []call) error {
		requests := make([]admitd.Call, len(calls))
		for i, c := range calls {
			requests[i] = admitd.Call{Tool: c.Tool, Arguments: c.Arguments}
		}
		answers := make([]admitd.Answer, 1)
		if len(calls) == 1 {
			answers[0].Decision, answers[0].Err = client.Admit(context.Background(), requests[0])
		} else {
			answers = client.AdmitBatch(context.Background(), requests)
		}
		for _, a := range answers {
			if a.Err != nil || a.Decision.Err() != nil || a.Decision.ActionDigest == "" {
				return fmt.Errorf("admitd did not allow the call: %v %v", a.Err, a.Decision.Err())
			}
		}
		return nil
	}
}

type opaDecision struct {
	Allow  bool   `json:"allow"`
	Input  string `json:"input_digest"`
	Action string `json:"action_digest"`
}

func connectOPA() decider {
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{
		MaxIdleConnsPerHost: *callers, DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", *socket)
		},
	}}
	return func(calls []call) error {
		// Written by hand, so that OPA's client too passes the arguments on as text.
		body := fmt.Appendf(nil, `{"input":{"project":%q,"subject":%q,"calls":[`, project, subject)
		for _, c := range calls {
			body = fmt.Appendf(body, `{"tool":%q,"arguments":%s},`, c.Tool, c.Arguments)
		}
		body = append(body[:len(body)-1], "]}}"...)
		reply, err := client.Post("http://localhost/v1/data/admit/decisions", "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		if err != nil {
			return err
		}
		var answer struct{ Result []opaDecision }
		if err := json.Unmarshal(text, &answer); err != nil || len(answer.Result) != len(calls) {
			return fmt.Errorf("OPA answered %.300s", text)
		}
		for _, d := range answer.Result {
			if !d.Allow || d.Input == "" || d.Action == "" {
				return fmt.Errorf("OPA did not allow the call: %.300s", text)
			}
		}
		return nil
	}
}
