package admitd

import (
	"slices"

	pb "admitd.example/admitd/internal/admitdv1"
)

// Caller says who is calling. A pinned socket fills in Project and Subject.
type Caller struct {
	Project    string `json:"project,omitempty"`
	Subject    string `json:"subject,omitempty"`      // "user:", "agent:" or "service:", then an id
	Session    string `json:"session,omitempty"`      // minted if empty
	OnBehalfOf string `json:"on_behalf_of,omitempty"` // the person that an agent works for
	Cwd        string `json:"cwd,omitempty"`          // where relative paths start

	// Filters, which can only narrow what the subject's role allows.
	AgentType string   `json:"agent_type,omitempty"`
	MaxLevel  string   `json:"max_level,omitempty"`
	Allow     []string `json:"allow,omitempty"`
	Deny      []string `json:"deny,omitempty"`

	// The session whose labels this one inherits, and its subject if that is another.
	ParentSession string `json:"parent_session,omitempty"`
	ParentSubject string `json:"parent_subject,omitempty"`
}

func (c Caller) wire() *pb.Caller {
	return &pb.Caller{
		Project: c.Project, Subject: c.Subject, Session: c.Session, OnBehalfOf: c.OnBehalfOf, Cwd: c.Cwd,
		AgentType: c.AgentType, MaxLevel: c.MaxLevel, Allow: slices.Clone(c.Allow), Deny: slices.Clone(c.Deny),
		ParentSession: c.ParentSession, ParentSubject: c.ParentSubject,
	}
}

func callerOf(c *pb.Caller) Caller {
	return Caller{
		Project: c.GetProject(), Subject: c.GetSubject(), Session: c.GetSession(),
		OnBehalfOf: c.GetOnBehalfOf(), Cwd: c.GetCwd(), AgentType: c.GetAgentType(), MaxLevel: c.GetMaxLevel(),
		Allow: slices.Clone(c.GetAllow()), Deny: slices.Clone(c.GetDeny()),
		ParentSession: c.GetParentSession(), ParentSubject: c.GetParentSubject(),
	}
}
