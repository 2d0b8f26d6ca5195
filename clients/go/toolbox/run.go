package toolbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"admitd.example/admitd"
	"admitd.example/admitd/internal/plainjson"
)

const stopGrace = time.Second // for a handler to return after its context has ended

// timeUp ends the context of one decision's attempt. To the calls nested in it, it is a cancellation.
type timeUp struct{ decisionID string }

func (timeUp) Error() string { return "the tool's time is up" }

// Run is the call that a handler is running.
type Run struct {
	Session  *Session // for nested calls and OnClose
	Decision admitd.Decision
	Attempt  int // from 1
}

type runKey struct{}

// Current returns the call that a handler's context belongs to, and nil for any other context.
func Current(ctx context.Context) *Run {
	run, _ := ctx.Value(runKey{}).(*Run)
	return run
}

// run holds the lease, if one is needed, over all attempts at a ready call.
func (s *Session) run(ctx context.Context, decision admitd.Decision) Result {
	if !s.enter() {
		return s.notRun(ctx, decision, context.Canceled)
	}
	defer s.calls.Done()
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	held := context.Background()
	if decision.Execution.HoldRequired {
		lease, err := s.client.Hold(ctx, decision)
		if err != nil {
			return s.notRun(ctx, decision, err)
		}
		defer lease.Release()
		held = lease.Context()
		defer context.AfterFunc(held, func() { interrupt(context.Cause(held)) })()
	}

	handle, attempts := s.box.handlerFor(decision), 0
	for {
		var report admitd.Report
		switch {
		case ctx.Err() != nil:
			report = interruption(ctx, decision)
		case handle == nil:
			report = admitd.Report{ErrorType: admitd.NoHandler, Text: "This runtime has no handler for " + decision.Tool + "."}
		default:
			attempts++
			report = attempt(ctx, handle, &Run{s, decision, attempts})
		}
		completion, err := s.client.Complete(context.WithoutCancel(ctx), decision, report)
		if err == nil && completion.Retry {
			select {
			case <-ctx.Done():
			case <-time.After(completion.RetryAfter):
			}
			continue
		}
		result := Result{completion.Result, decision}
		if err != nil {
			result = unrecorded(decision, report, err)
		}
		result.Attempts = attempts
		return result
	}
}

// attempt runs the handler once. Go cannot stop one that ignores its context, so that is left behind.
func attempt(ctx context.Context, handle handlerFunc, run *Run) admitd.Report {
	ctx = context.WithValue(ctx, runKey{}, run)
	ctx, cancel := context.WithTimeoutCause(ctx, run.Decision.Execution.Timeout, timeUp{run.Decision.ID})
	defer cancel()
	reports := make(chan admitd.Report, 1)
	go func() {
		report := admitd.Report{ErrorType: admitd.ToolError, Text: "The handler exited without a result."}
		defer func() { reports <- report }()
		if err := safely(func() error { report = reportOf(handle(ctx, run.Decision)); return nil }); err != nil {
			report.Text = err.Error()
		}
	}()
	select {
	case report := <-reports:
		if ctx.Err() == nil {
			return report
		}
	case <-ctx.Done():
		select {
		case <-reports:
		case <-time.After(stopGrace):
		}
	}
	return interruption(ctx, run.Decision)
}

func reportOf(output Output, err error) admitd.Report {
	report := admitd.Report{Text: output.Text, Metadata: output.Metadata}
	if err == nil && output.JSON != nil {
		if report.Output, err = plainjson.Marshal(output.JSON); err != nil {
			report.Output, err = nil, fmt.Errorf("the tool ran, but its output is not JSON: %w", err)
		}
	}
	if err != nil {
		report.ErrorType, report.Text = admitd.ToolError, err.Error()
		if _, ok := errors.AsType[transientError](err); ok {
			report.ErrorType = admitd.Transient
		}
	}
	return report
}

func interruption(ctx context.Context, decision admitd.Decision) admitd.Report {
	const effect = " The tool may have done part of its work."
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, timeUp{decision.ID}):
		return admitd.Report{ErrorType: admitd.Timeout, Text: fmt.Sprintf("The call timed out after %s.", decision.Execution.Timeout) + effect}
	case errors.Is(cause, admitd.ErrLeaseLost):
		return admitd.Report{ErrorType: admitd.LeaseLost, Text: "The call lost its lease." + effect}
	}
	return admitd.Report{ErrorType: admitd.Cancelled, Text: "The call was cancelled." + effect}
}

// unrecorded is the result when Complete fails. Output that the sidecar has not checked is withheld.
func unrecorded(decision admitd.Decision, report admitd.Report, err error) Result {
	switch report.ErrorType {
	case admitd.Timeout, admitd.Cancelled, admitd.LeaseLost, admitd.NoHandler:
		return failed(decision, report.ErrorType, report.Text)
	}
	return failed(decision, Unavailable, "The tool ran, but its result could not be recorded: "+err.Error())
}
