package main

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"admitd.example/admitd"
	"admitd.example/admitd/toolbox"
)

type scenarioRequest struct {
	target
	Scenario struct {
		Calls        []*script
		CloseAfterMs *int `json:"close_after_ms"`
	}
}

// script is one call of a scenario, with what has happened to it.
type script struct {
	Tool          string
	Arguments     map[string]json.RawMessage
	Attempts      []step
	Set           object
	AfterStartOf  *int `json:"after_start_of"`
	CancelAfterMs *int `json:"cancel_after_ms"`

	cancel    context.CancelFunc
	started   context.Context // ends when the handler starts, or the call ends without it
	start     context.CancelFunc
	runs      atomic.Int32
	sawCancel atomic.Bool
}

// step is what a handler does in one run.
type step struct {
	SleepMs      int `json:"sleep_ms"`
	Text         string
	Repeat       *int
	JSON         json.RawMessage
	Echo         bool
	Error        string
	DisposeFails bool `json:"dispose_fails"`
}

// stage is the hook and the handler of every tool in a scenario.
type stage struct {
	scripts  []*script
	disposed atomic.Int32
}

func scenario(ctx context.Context, request scenarioRequest) (object, error) {
	client, err := request.connect()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	stage := &stage{scripts: request.Scenario.Calls}
	session := toolbox.New(toolbox.Options{
		Before:   []func(context.Context, *toolbox.Draft) error{stage.before},
		Fallback: stage.handle,
	}).Open(client)

	for _, s := range stage.scripts {
		s.started, s.start = context.WithCancel(ctx)
	}
	results := make([]object, len(stage.scripts))
	var begun, calls sync.WaitGroup
	begun.Add(len(stage.scripts))
	for i, s := range stage.scripts {
		calls.Go(func() {
			defer s.start()
			if s.AfterStartOf != nil {
				<-stage.scripts[*s.AfterStartOf].started.Done()
			}
			begun.Done()
			results[i] = s.call(ctx, session, i)
		})
	}
	if delay := request.Scenario.CloseAfterMs; delay != nil {
		begun.Wait()
		time.Sleep(millis(*delay))
	} else {
		calls.Wait()
	}
	_ = session.Close() // a scenario may make a disposal fail
	calls.Wait()
	return object{"results": results, "disposed": stage.disposed.Load()}, nil
}

func (s *script) call(ctx context.Context, session *toolbox.Session, index int) object {
	ctx, s.cancel = context.WithCancel(ctx)
	defer s.cancel()
	arguments := object{"n": index}
	for name, value := range s.Arguments {
		arguments[name] = value
	}
	result := session.Call(ctx, s.Tool, arguments)
	return object{
		"error_type": result.ErrorType, "text": result.Text, "truncated": result.Truncated,
		"runs": s.runs.Load(), "saw_cancel": s.sawCancel.Load(),
	}
}

func (st *stage) before(_ context.Context, draft *toolbox.Draft) error {
	index, err := draft.Arguments["n"].(json.Number).Int64()
	maps.Copy(draft.Arguments, st.scripts[index].Set)
	return err
}

func (st *stage) handle(ctx context.Context, decision admitd.Decision) (toolbox.Output, error) {
	var arguments struct{ N int }
	if err := json.Unmarshal(decision.Arguments, &arguments); err != nil {
		return toolbox.Output{}, err
	}
	s := st.scripts[arguments.N]
	run := int(s.runs.Add(1))
	step := s.Attempts[min(run, len(s.Attempts))-1]
	_ = toolbox.Current(ctx).Session.OnClose(func() error {
		st.disposed.Add(1)
		if step.DisposeFails {
			return errors.New("the disposal failed")
		}
		return nil
	})
	emit(object{"event": "started", "call": arguments.N})
	s.start()
	if s.CancelAfterMs != nil && run == 1 {
		time.AfterFunc(millis(*s.CancelAfterMs), s.cancel)
	}
	select {
	case <-ctx.Done():
		s.sawCancel.Store(true)
		return toolbox.Output{}, ctx.Err()
	case <-time.After(millis(step.SleepMs)):
		return step.output(decision)
	}
}

func (s step) output(decision admitd.Decision) (toolbox.Output, error) {
	switch {
	case s.Error == "transient":
		return toolbox.Output{}, toolbox.Transient(errors.New("transient"))
	case s.Error != "":
		panic(s.Error)
	case s.Echo:
		return toolbox.Output{Text: string(decision.Arguments)}, nil
	case s.JSON != nil:
		return toolbox.Output{JSON: s.JSON}, nil
	case s.Repeat != nil:
		return toolbox.Output{Text: strings.Repeat(s.Text, *s.Repeat)}, nil
	}
	return toolbox.Output{Text: s.Text}, nil
}

func millis(count int) time.Duration { return time.Duration(count) * time.Millisecond }
