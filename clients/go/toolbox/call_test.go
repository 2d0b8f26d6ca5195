package toolbox_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"admitd.example/admitd"
	"admitd.example/admitd/admitdtest"
	. "admitd.example/admitd/internal/fixture"
	"admitd.example/admitd/toolbox"
)

var sidecar *admitdtest.Sidecar

func TestMain(m *testing.M) { Main(m, &sidecar, "../testdata/registry") }

type file struct {
	Path string `json:"path"`
}

// open returns a session in which handle runs every tool.
func open(t *testing.T, caller admitd.Caller, options toolbox.Options, handle func(context.Context) (any, error)) *toolbox.Session {
	box := toolbox.New(options)
	for _, name := range []string{"echo", "doc.get", "edit", "slow", "pay"} {
		toolbox.Register(box, toolbox.Spec{Name: name}, func(ctx context.Context, _ any) (any, error) { return handle(ctx) })
	}
	session := box.Open(sidecar.Client(t, caller))
	t.Cleanup(func() { session.Close() })
	return session
}

func echo(ctx context.Context) (any, error) {
	return string(toolbox.Current(ctx).Decision.Arguments), nil
}

func expect(t *testing.T, result toolbox.Result, kind admitd.ErrorType, text string) {
	t.Helper()
	if result.ErrorType != kind || !strings.Contains(result.Text, text) {
		t.Fatalf("got [%s] %q, want [%s] with %q", result.ErrorType, result.Text, kind, text)
	}
}

func TestWhatIsNotReadyDoesNotRun(t *testing.T) {
	ctx := t.Context()
	session := open(t, Agent, toolbox.Options{ApprovalWait: toolbox.NoWait}, func(context.Context) (any, error) {
		t.Error("the handler ran")
		return nil, nil
	})
	expect(t, session.Call(ctx, "edit", file{"/secret"}), toolbox.Denied, "That file is secret.")
	expect(t, session.Do(ctx, admitd.Call{Tool: "edit", Arguments: file{"/a"}, Facts: `{"frozen": true}`}), toolbox.Denied, "")
	expect(t, session.Do(ctx, admitd.Call{Tool: "echo", DryRun: true}), toolbox.Denied, "dry run")
	expect(t, session.Call(ctx, "echo", map[string]any{"n": math.NaN()}), toolbox.InvalidArguments, "not JSON")
	expect(t, session.Call(ctx, "weather", nil), admitd.NoHandler, "weather")
	pending := session.Call(ctx, "pay", nil)
	expect(t, pending, toolbox.ApprovalRequired, "approval "+pending.Decision.ApprovalID+" ")
	Is(t, session.Close(), nil)
	expect(t, session.Call(ctx, "echo", nil), admitd.Cancelled, "did not run")
}

func TestAnAbsentSidecarIsUnavailable(t *testing.T) {
	client := Must(admitd.New(admitd.Config{Socket: sidecar.Socket + ".absent", Timeout: 50 * time.Millisecond}))
	defer client.Close()
	expect(t, toolbox.New(toolbox.Options{}).Open(client).Call(t.Context(), "echo", nil), toolbox.Unavailable, "did not run")
}

func TestAResultThatCannotBeRecordedSaysThatTheToolRan(t *testing.T) {
	session := open(t, Agent, toolbox.Options{}, func(ctx context.Context) (any, error) {
		return "unchecked", toolbox.Current(ctx).Session.Client().Close()
	})
	expect(t, session.Call(t.Context(), "echo", nil), toolbox.Unavailable, "The tool ran")
}

func TestEveryEndOfAHandlerIsAResult(t *testing.T) {
	for _, c := range []struct {
		handle func(context.Context) (any, error)
		kind   admitd.ErrorType
		text   string
	}{
		{func(context.Context) (any, error) { return file{"<a>"}, nil }, "", `{"path":"<a>"}`},
		{func(context.Context) (any, error) { return nil, errors.New("no luck") }, admitd.ToolError, "no luck"},
		{func(context.Context) (any, error) { panic("boom") }, admitd.ToolError, "boom"},
		{func(context.Context) (any, error) { runtime.Goexit(); return nil, nil }, admitd.ToolError, "exited"},
		{func(context.Context) (any, error) { return math.NaN(), nil }, admitd.ToolError, "not JSON"},
	} {
		expect(t, open(t, Agent, toolbox.Options{}, c.handle).Call(t.Context(), "echo", nil), c.kind, c.text)
	}
}

func TestAWrappedTransientErrorIsRetried(t *testing.T) {
	result := open(t, Agent, toolbox.Options{}, func(ctx context.Context) (any, error) {
		if toolbox.Current(ctx).Attempt == 1 {
			return nil, fmt.Errorf("saving: %w", toolbox.Transient(errors.New("busy")))
		}
		return toolbox.Output{Text: "saved", Metadata: map[string]string{"etag": "7"}}, nil
	}).Call(t.Context(), "edit", file{"/retry"})
	expect(t, result, "", "saved")
	Equal(t, result.Attempts, 2)
	Equal(t, result.Metadata["etag"], "7")
}

func TestAFieldInAnotherCaseIsNotRead(t *testing.T) {
	box := toolbox.New(toolbox.Options{})
	toolbox.Register(box, toolbox.Spec{Name: "echo"}, func(_ context.Context, in file) (string, error) { return "<" + in.Path + ">", nil })
	expect(t, box.Open(sidecar.Client(t, Agent)).Call(t.Context(), "say", `{"Path": "/secret"}`), "", "<>")
}

func TestAHandlerThatIgnoresItsTimeoutIsLeftBehind(t *testing.T) {
	t.Parallel()
	session := open(t, Agent, toolbox.Options{}, func(context.Context) (any, error) { <-t.Context().Done(); return "late", nil })
	expect(t, session.Call(t.Context(), "slow", nil), admitd.Timeout, "after 1s")
}

func TestANestedCallPassesItsParentsLock(t *testing.T) {
	session := open(t, Agent, toolbox.Options{}, func(ctx context.Context) (any, error) {
		if ctx.Value(t) != nil {
			return "inner", nil
		}
		return toolbox.Current(ctx).Session.Call(context.WithValue(ctx, t, true), "edit", file{"/nested"}).Text, nil
	})
	expect(t, session.Call(t.Context(), "edit", file{"/nested"}), "", "inner")
}

func TestHooks(t *testing.T) {
	folder := t.TempDir()
	Is(t, os.Symlink("secret", folder+"/harmless"), nil)
	session := open(t, Agent, toolbox.Options{
		Before: []func(context.Context, *toolbox.Draft) error{func(_ context.Context, draft *toolbox.Draft) (err error) {
			if path, ok := draft.Arguments["path"].(string); ok {
				draft.Arguments["path"], err = admitd.RealPath(path, folder)
			}
			return err
		}},
		After: []func(context.Context, *toolbox.Result) error{func(_ context.Context, result *toolbox.Result) error {
			if strings.Contains(result.Text, "token") {
				panic("leak")
			}
			result.Text += "!"
			return nil
		}},
	}, echo)
	ctx := t.Context()
	expect(t, session.Call(ctx, "edit", file{"harmless"}), toolbox.Denied, "secret")
	expect(t, session.Call(ctx, "echo", `{"id": 1000000000000000000}`), "", `{"id":1000000000000000000}!`)
	expect(t, session.Call(ctx, "echo", `{"id": 9007199254740993}`), toolbox.InvalidArguments, "string")
	expect(t, session.Call(ctx, "echo", `{"a": 1, "a": 2}`), toolbox.InvalidArguments, "duplicate")
	expect(t, session.Call(ctx, "edit", file{"a\x00"}), toolbox.HookError, "did not run")
	withheld := session.Call(ctx, "echo", `{"token": 1}`)
	expect(t, withheld, toolbox.HookError, "The tool ran")
	Equal(t, strings.Contains(withheld.Text, "token"), false)
}

func TestAHookSeesTheRealNameBehindAnAlias(t *testing.T) {
	name := func(_ context.Context, draft *toolbox.Draft) error { draft.Arguments["seen"] = draft.Tool; return nil }
	session := open(t, Agent, toolbox.Options{Before: []func(context.Context, *toolbox.Draft) error{name}}, echo)
	expect(t, session.Call(t.Context(), "say", nil), "", `{"seen":"echo"}`)
	Equal(t, session.Call(t.Context(), "absent", nil).Decision.Reason, admitd.ReasonUnknownTool)
}

func TestTheHostConfirmsOnlyWhereThatIsAllowed(t *testing.T) {
	options := toolbox.Options{ApprovalWait: toolbox.NoWait, Confirm: func(_ context.Context, approval admitd.Approval) (bool, error) {
		if string(approval.Arguments) == "{}" {
			return true, errors.New("no terminal")
		}
		return string(approval.Arguments) == `{"amount":1}`, nil
	}}
	hosted := open(t, Hosted, options, echo)
	expect(t, hosted.Call(t.Context(), "pay", `{"amount": 1}`), "", "amount")
	expect(t, hosted.Call(t.Context(), "pay", `{"amount": 2}`), toolbox.Denied, "")
	expect(t, hosted.Call(t.Context(), "pay", nil), toolbox.ApprovalRequired, "")
	expect(t, open(t, Agent, options, echo).Call(t.Context(), "pay", `{"amount": 1}`), toolbox.ApprovalRequired, "")
}

func TestACallThatWaitedInVainIsResumed(t *testing.T) {
	first := open(t, Hosted, toolbox.Options{ApprovalWait: 50 * time.Millisecond}, echo)
	pending := first.Call(t.Context(), "pay", `{"amount": 3}`)
	expect(t, pending, toolbox.ApprovalRequired, "")
	second := open(t, Hosted, toolbox.Options{}, echo)
	resumed := Go(t, func() toolbox.Result { return second.Resume(t.Context(), pending.Decision.ApprovalID, nil) })
	Must(first.Client().ConfirmApproval(t.Context(), pending.Decision.ApprovalID, true, ""))
	expect(t, resumed(), "", `{"amount":3}`)
}

func TestEqualCallsAreEachConfirmed(t *testing.T) {
	var asked atomic.Int32
	bothAsked := make(chan struct{})
	session := open(t, Hosted, toolbox.Options{Confirm: func(context.Context, admitd.Approval) (bool, error) {
		if asked.Add(1) == 2 {
			close(bothAsked)
		}
		<-bothAsked
		return true, nil
	}}, echo)
	pay := func() toolbox.Result { return session.Call(t.Context(), "pay", nil) }
	first, second := Go(t, pay), Go(t, pay)
	expect(t, first(), "", "{}")
	expect(t, second(), "", "{}")
}
