package toolbox_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"testing"
	"time"

	"admitd.example/admitd"
	"admitd.example/admitd/admitdtest"
	. "admitd.example/admitd/internal/fixture"
	"admitd.example/admitd/toolbox"
)

type upload struct {
	ID    uint64            `json:"id" jsonschema:"读 <the> id"`
	Data  []byte            `json:"data"`
	When  time.Time         `json:"when,omitzero"`
	Extra json.RawMessage   `json:"extra,omitempty"`
	Tags  map[string]string `json:"tags"`
	Next  *file             `json:"next,omitempty"`
}

func same[T any](_ context.Context, in T) (T, error) { return in, nil }

func TestAnExportedRegistryServesItsHandlers(t *testing.T) {
	t.Parallel()
	box := toolbox.New(toolbox.Options{Format: admitd.FormatAnthropic})
	toolbox.Register(box, toolbox.Spec{Name: "upload", Effect: "read", Sensitive: []string{"data"}}, same[upload])
	toolbox.Register(box, toolbox.Spec{Name: "stat", Version: "1.0.0", Effect: "read", Default: true}, same[*file])
	toolbox.Register(box, toolbox.Spec{Name: "stat", Version: "2.0.0", Effect: "read"},
		func(context.Context, struct{}) (string, error) { return "second", nil })
	box.AddSearch()
	var exported bytes.Buffer
	Is(t, box.Export(&exported), nil)
	path := t.TempDir() + "/tools.json"
	Is(t, os.WriteFile(path, exported.Bytes(), 0o600), nil)

	ctx := t.Context()
	session := box.Open(admitdtest.Start(t, "../testdata/registry", path).Client(t, Agent))
	Is(t, session.Check(ctx), nil)
	expect(t, session.Call(ctx, "upload", upload{ID: 1e18, Data: []byte("hi"), Extra: []byte("[1]")}), "", `"data":"aGk="`)
	expect(t, session.Call(ctx, "upload", `{"id": -1, "data": "", "tags": {}}`), toolbox.Denied, "/id")
	expect(t, session.Call(ctx, "stat", file{"/a"}), "", `{"path":"/a"}`)
	expect(t, session.Do(ctx, admitd.Call{Tool: "stat", Version: "2.0.0"}), "", "second")
	expect(t, session.Call(ctx, "search_tools", `{"query": "forecast"}`), "", `"name":"weather"`)
	expect(t, session.Call(ctx, "search_tools", `{"query": "zzzz"}`), "", "[]")
}

func TestCheckNamesUnlistedAndDriftedHandlers(t *testing.T) {
	box := toolbox.New(toolbox.Options{})
	toolbox.Register(box, toolbox.Spec{Name: "edit"}, func(context.Context, upload) (string, error) { return "", nil })
	for _, name := range []string{"echo", "say", "unknown", "wipe"} {
		toolbox.Register(box, toolbox.Spec{Name: name}, same[map[string]any])
	}
	err := box.Open(sidecar.Client(t, Agent)).Check(t.Context())
	Is(t, err, toolbox.ErrDrifted)
	Is(t, err, toolbox.ErrUnlisted)
	Equal(t, err.Error(), `handler edit: its input_schema differs from the snapshot's
handler say: the snapshot does not list it
handler unknown: the snapshot does not list it`)
	Equal(t, box.Export(io.Discard).Error(), `toolbox: "echo" needs an Effect to be exported`)
}
