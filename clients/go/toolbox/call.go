package toolbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"

	"admitd.example/admitd"
)

// Call admits and runs one tool. The arguments are a struct, a map, or the model's JSON text.
func (s *Session) Call(ctx context.Context, tool string, arguments any) Result {
	return s.Do(ctx, admitd.Call{Tool: tool, Arguments: arguments})
}

// Do is Call with every option, such as facts or a version. Under a handler's context, the call is
// nested in that handler's, whose leases then do not block it.
func (s *Session) Do(ctx context.Context, call admitd.Call) Result {
	// A handler uses real names, whatever format the model sees.
	if outer := Current(ctx); outer != nil {
		call.ParentDecisionID = cmp.Or(call.ParentDecisionID, outer.Decision.ID)
	} else {
		call.Format = cmp.Or(call.Format, s.box.options.Format)
	}
	return s.finishing(ctx, func(ctx context.Context) Result {
		if err := s.before(ctx, &call); errors.Is(err, errHook) {
			return failed(admitd.Decision{}, HookError, "The tool did not run: "+err.Error())
		} else if err != nil {
			return s.notRun(ctx, admitd.Decision{}, err)
		}
		decision, err := s.admit(ctx, call)
		return s.proceed(ctx, decision, err)
	})
}

// Resume runs the call of an approval that an earlier process asked for. It waits until that is decided
// or ctx ends, whatever ApprovalWait says. Give the arguments again if the approval masks a value, and
// otherwise nil. Before hooks do not run again.
func (s *Session) Resume(ctx context.Context, approvalID string, arguments any) Result {
	return s.finishing(ctx, func(ctx context.Context) Result {
		decision, err := s.client.Resume(ctx, approvalID, admitd.Call{Arguments: arguments})
		return s.proceed(ctx, decision, err)
	})
}

// finishing runs a call under a context that ends with the session, and then the after hooks.
func (s *Session) finishing(ctx context.Context, call func(context.Context) Result) Result {
	result := failed(admitd.Decision{}, admitd.Cancelled, "The session is closed. The tool did not run.")
	if s.open.Err() == nil {
		bound, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.open, cancel)()
		result = call(bound)
	}
	for _, hook := range s.box.options.After {
		if err := safely(func() error { return hook(ctx, &result) }); err != nil {
			attempts, text := result.Attempts, "The tool did not run, and a hook failed: "
			if attempts > 0 {
				text = "The tool ran, but a hook failed on its result: "
			}
			result = failed(result.Decision, HookError, text+err.Error())
			result.Attempts = attempts
			break
		}
	}
	return result
}

// admit waits for a person if need be. If none decides in time, the decision still needs approval.
func (s *Session) admit(ctx context.Context, call admitd.Call) (admitd.Decision, error) {
	decision, err := s.client.Admit(ctx, call)
	if decision.Outcome != admitd.ApprovalRequired || decision.DryRun {
		return decision, err
	}
	options, waiting := s.box.options, ctx
	if options.ApprovalWait > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, options.ApprovalWait)
		defer cancel()
	}
	// An equal call may use the approval first, and then the user is asked again.
	for decision.HostApproval && options.Confirm != nil && s.confirm(waiting, decision.ApprovalID) {
		if decision, err = s.client.Admit(ctx, call); decision.Outcome != admitd.ApprovalRequired {
			return decision, err
		}
	}
	if options.ApprovalWait < 0 {
		return decision, nil
	}
	if decision, err = s.client.Await(waiting, decision); waiting.Err() != nil && ctx.Err() == nil {
		return decision, nil
	}
	return decision, err
}

// confirm asks the runtime's user, and reports whether the approval is no longer pending.
func (s *Session) confirm(ctx context.Context, id string) bool {
	approval, err := s.client.Approval(ctx, id)
	if err == nil && approval.State == admitd.ApprovalPending {
		err = safely(func() error {
			approve, err := s.box.options.Confirm(ctx, approval)
			if err == nil {
				_, err = s.client.ConfirmApproval(ctx, id, approve, "")
			}
			return err
		})
	}
	status, refused := errors.AsType[*admitd.StatusError](err)
	return err == nil || (refused && status.Code == codes.FailedPrecondition) // decided meanwhile
}

// proceed runs a ready call, and explains any other.
func (s *Session) proceed(ctx context.Context, decision admitd.Decision, err error) Result {
	switch {
	case err != nil:
		return s.notRun(ctx, decision, err)
	case s.open.Err() != nil:
		return s.notRun(ctx, decision, context.Canceled)
	case decision.Outcome == admitd.Ready:
		return s.run(ctx, decision)
	case decision.Reason == admitd.ReasonUnavailable:
		return failed(decision, Unavailable, "The tool did not run: "+decision.Message)
	case decision.Outcome == admitd.Denied:
		return failed(decision, Denied, decision.Message)
	case decision.DryRun:
		return failed(decision, Denied, "A dry run cannot be run.")
	}
	return failed(decision, ApprovalRequired, fmt.Sprintf(
		"The tool did not run: approval %s is not decided. Once it is approved, make the same call again. %s",
		decision.ApprovalID, decision.Message))
}

// notRun explains an error that came before the handler started.
func (s *Session) notRun(ctx context.Context, decision admitd.Decision, err error) Result {
	text := err.Error()
	if status, ok := errors.AsType[*admitd.StatusError](err); ok {
		text = status.Message
	}
	switch {
	case ctx.Err() != nil || s.open.Err() != nil:
		return failed(decision, admitd.Cancelled, "The call was cancelled. The tool did not run.")
	case errors.Is(err, admitd.ErrInvalid):
		return failed(decision, InvalidArguments, text)
	case errors.Is(err, admitd.ErrDenied):
		return failed(decision, Denied, text)
	case errors.Is(err, admitd.ErrBusy):
		return failed(decision, Busy, text)
	}
	return failed(decision, Unavailable, "The tool did not run: "+err.Error())
}
