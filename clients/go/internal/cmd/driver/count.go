package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"admitd.example/admitd/toolbox"
)

type countRequest struct {
	target
	File   string
	Times  int
	Leases bool
}

type counter struct {
	Path string `json:"path"`
}

func count(ctx context.Context, request countRequest) (_ object, err error) {
	step := increment
	if request.Leases {
		client, connectErr := request.connect()
		if connectErr != nil {
			return nil, connectErr
		}
		defer client.Close()
		box := toolbox.New(toolbox.Options{})
		toolbox.Register(box, toolbox.Spec{Name: "increment"}, increment)
		session := box.Open(client)
		defer func() { err = errors.Join(err, session.Close()) }()
		step = func(ctx context.Context, in counter) (string, error) {
			result := session.Call(ctx, "increment", in)
			if result.ErrorType != "" {
				return "", fmt.Errorf("%s: %s", result.ErrorType, result.Text)
			}
			return result.Text, nil
		}
	}
	for range request.Times {
		if _, err := step(ctx, counter{request.File}); err != nil {
			return nil, err
		}
	}
	return object{"done": request.Times}, nil
}

func increment(_ context.Context, in counter) (string, error) {
	text, err := os.ReadFile(in.Path)
	if err != nil {
		return "", err
	}
	value, err := strconv.Atoi(cmp.Or(strings.TrimSpace(string(text)), "0"))
	if err != nil {
		return "", err
	}
	time.Sleep(time.Millisecond)
	next := strconv.Itoa(value + 1)
	return next, os.WriteFile(in.Path, []byte(next), 0o600)
}
