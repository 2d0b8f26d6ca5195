package toolbox

import (
	"cmp"
	"context"
	"encoding/json"

	"admitd.example/admitd"
)

type searchQuery struct {
	Query string `json:"query" jsonschema:"What the tool should do, or its name"`
	Limit int    `json:"limit,omitempty" jsonschema:"How many tools to return; 5 by default"`
}

// AddSearch adds the tool search_tools, with which a model finds the others that it may use,
// deferred ones included. Like any tool it must be in the registry, where Export puts it.
func (b *Toolbox) AddSearch() {
	spec := Spec{
		Name:        "search_tools",
		Description: "Find more tools by what they do. Any tool that it returns can be called.",
		Effect:      "read", ConcurrencySafe: true, RetrySafe: true,
	}
	Register(b, spec, func(ctx context.Context, in searchQuery) ([]json.RawMessage, error) {
		format := cmp.Or(b.options.Format, admitd.FormatMCP)
		matches, err := Current(ctx).Session.client.SearchTools(ctx, in.Query, cmp.Or(in.Limit, 5), format)
		var entries []json.RawMessage
		for _, match := range matches {
			if match.Tool.Exported != nil {
				entries = append(entries, match.Tool.Exported)
			}
		}
		return entries, err
	})
}
