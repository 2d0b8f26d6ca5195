package toolbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"admitd.example/admitd"
	. "admitd.example/admitd/internal/fixture"
	"admitd.example/admitd/toolbox"
)

func TestClosingStopsCallsAndThenDisposesOfEachThingOnce(t *testing.T) {
	var events []string
	note := func(event string, err error) func() error {
		return func() error { events = append(events, event); return err }
	}
	started, stuck := make(chan struct{}), errors.New("stuck")
	session := open(t, Agent, toolbox.Options{}, func(ctx context.Context) (any, error) {
		toolbox.Current(ctx).Session.OnClose(note("child's", nil))
		close(started)
		<-ctx.Done()
		return nil, note("stopped", ctx.Err())()
	})
	session.OnClose(note("first", nil))
	session.OnClose(func() error { panic("boom") })
	session.OnClose(note("last", stuck))
	child := session.Child(nil)
	running := Go(t, func() toolbox.Result { return child.Call(t.Context(), "edit", file{"/close"}) })
	Receive(t, started)

	err := session.Close()
	Is(t, err, stuck)
	Equal(t, strings.Contains(err.Error(), "boom"), true)
	expect(t, running(), admitd.Cancelled, "")
	session.Close()
	Is(t, session.OnClose(note("late", stuck)), stuck)
	Equal(t, fmt.Sprint(events), "[stopped child's last first late]")
	Equal(t, Must(child.Client().Admit(t.Context(), admitd.Call{Tool: "echo"})).Reason, admitd.ReasonSessionClosed)
}

func TestClosingEndsAWaitForApproval(t *testing.T) {
	asked := make(chan struct{})
	session := open(t, Hosted, toolbox.Options{Confirm: func(context.Context, admitd.Approval) (bool, error) {
		close(asked)
		return false, errors.New("ask someone else")
	}}, echo)
	waiting := Go(t, func() toolbox.Result { return session.Call(t.Context(), "pay", nil) })
	Receive(t, asked)
	Is(t, session.Close(), nil)
	expect(t, waiting(), admitd.Cancelled, "did not run")
}

func TestAChildInheritsLabels(t *testing.T) {
	session := open(t, Agent, toolbox.Options{ApprovalWait: toolbox.NoWait}, echo)
	expect(t, session.Call(t.Context(), "doc.get", `{"id": "1"}`), "", "")
	for _, child := range []*toolbox.Session{
		session.Child(nil),
		session.Child(func(caller *admitd.Caller) { caller.Subject = "agent:b" }),
	} {
		Equal(t, child.Call(t.Context(), "pay", nil).Decision.RuleID, "tainted")
	}
}

func TestASubAgentWorksUnderItsParentsLock(t *testing.T) {
	session := open(t, Agent, toolbox.Options{}, func(ctx context.Context) (any, error) {
		own := toolbox.Current(ctx).Session
		if own.Client().Caller().ParentSession != "" {
			return "inner", nil
		}
		return own.Child(nil).Call(ctx, "edit", file{"/child"}).Text, nil
	})
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	expect(t, session.Call(ctx, "edit", file{"/child"}), "", "inner")
}

func TestAnExportedNameRunsTheRealTool(t *testing.T) {
	session := open(t, Agent, toolbox.Options{Format: admitd.FormatAnthropic}, echo)
	tool := Must(session.Tools(t.Context())).Tools[0]
	Equal(t, tool.Name == "doc.get" && tool.ExportedName != tool.Name, true)
	expect(t, session.Call(t.Context(), tool.ExportedName, `{"id": "1"}`), "", `{"id":"1"}`)
}
