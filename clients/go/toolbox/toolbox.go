// Package toolbox takes a tool call through its whole life: hooks, admission, approval, lease,
// timeout, retries and result. A denial or a crash comes back as a [Result] that a model can read.
package toolbox

import (
	"context"
	"fmt"
	"sync"
	"time"

	"admitd.example/admitd"
)

// NoWait as Options.ApprovalWait answers a call that needs approval at once.
const NoWait time.Duration = -1

// Options configures a [Toolbox].
type Options struct {
	// Format is the form in which the model sees the tools.
	Format admitd.Format
	// ApprovalWait bounds the wait for a person. Zero waits until the approval expires.
	ApprovalWait time.Duration
	// Confirm asks the runtime's own user, in a project with `host_approval: true`. It must return when
	// ctx ends. An error leaves the approval to the queue.
	Confirm func(ctx context.Context, approval admitd.Approval) (approve bool, err error)
	// Before hooks run in order, and what they leave is what is admitted. An error ends the call.
	Before []func(ctx context.Context, draft *Draft) error
	// After hooks run in order on every result, and may change it. An error withholds the result.
	After []func(ctx context.Context, result *Result) error
	// Fallback runs the admitted tools that have no handler of their own.
	Fallback func(ctx context.Context, decision admitd.Decision) (Output, error)
}

// Toolbox holds handlers, which any number of sessions share. It is safe for concurrent use.
type Toolbox struct {
	options Options

	mu       sync.RWMutex
	handlers map[handlerKey]handler
}

// New returns a toolbox with no handlers.
func New(options Options) *Toolbox {
	return &Toolbox{options: options, handlers: map[handlerKey]handler{}}
}

// The error types that the toolbox adds to those of package admitd.
const (
	Denied           admitd.ErrorType = "denied"
	ApprovalRequired admitd.ErrorType = "approval_required" // nobody decided in time
	Busy             admitd.ErrorType = "busy"              // the call got no turn
	Unavailable      admitd.ErrorType = "unavailable"       // the text says whether the tool ran
	InvalidArguments admitd.ErrorType = "invalid_arguments" // they are not JSON
	HookError        admitd.ErrorType = "hook_error"
)

// Result is the end of a call. Give Text to the model; ErrorType is empty on success.
type Result struct {
	admitd.Result
	Decision admitd.Decision // zero if the call never got one
}

func failed(decision admitd.Decision, kind admitd.ErrorType, text string) Result {
	return Result{admitd.Result{Text: text, ErrorType: kind, OriginalBytes: len(text), ReturnedBytes: len(text)}, decision}
}

// safely runs the user's code, and turns its panic into an error.
func safely(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return run()
}
